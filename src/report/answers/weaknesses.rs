//! What breaks it that does not break the yardstick?

use indicatif::HumanCount;
use itertools::Itertools;

use super::{Answer, Point, first_of, not_tried};
use crate::adversary::{Attack, Finding, KindOfFinding};
use crate::certificate::{Certificate, Evidence};
use crate::chain::{Chain, Failure, Kind};
use crate::check::{Defect, Law};
use crate::numeric::text::{brief, counted};
use crate::report::prose::losses;
use crate::score::Colour;

/// Where a pool's failures happen.
pub(super) fn place(pool: &str) -> &'static str {
    match pool {
        "networks" => "in training",
        "noisy" => "on noisy test functions",
        "full" => "on hard test functions",
        "extreme" => "at large or small gradients",
        _ => "on simple test functions",
    }
}

struct Weakness<'a> {
    attack: &'a Attack,
    finding: &'a Finding,
    file: Option<String>,
    /// The bug in resuming that `check` found, if the chain resumes too.
    bug: Option<&'a Defect>,
}

pub(super) struct Weaknesses<'a> {
    chained: Vec<Weakness<'a>>,
    /// A sentence on divergence without any chain.
    pub alone: Option<String>,
}

impl<'a> Weaknesses<'a> {
    pub fn of(certificate: &'a Certificate) -> Self {
        Self { chained: chained(certificate), alone: lone_weakness(certificate) }
    }

    pub fn attacks(&self) -> impl Iterator<Item = &'a Attack> {
        self.chained.iter().map(|own| own.attack)
    }

    /// Those that fixing a bug may not end.
    pub fn attacks_without_bug(&self) -> impl Iterator<Item = &'a Attack> {
        self.chained.iter().filter(|own| own.bug.is_none()).map(|own| own.attack)
    }

    pub fn is_empty(&self) -> bool {
        self.chained.is_empty() && self.alone.is_none()
    }
}

/// What an optimizer of whole matrices does to a single number says little about it.
fn is_telling(certificate: &Certificate, finding: &Finding) -> bool {
    !certificate.is_of_matrices() || finding.counterexample.chain.dims() > 1
}

/// One for each failure on unit tests, from the mildest pool, and those in training before them.
fn chained(certificate: &Certificate) -> Vec<Weakness<'_>> {
    let all = certificate.attacks().filter_map(|attack| {
        let mut telling = attack.findings.iter().filter(|own| is_telling(certificate, own));
        let finding = telling.find(|own| own.kind_of_finding == Some(KindOfFinding::Weakness))?;
        let evidence = certificate
            .evidence
            .iter()
            .find(|each| each.finding.counterexample.chain == finding.counterexample.chain);
        let mut defects = certificate.check.iter().flat_map(|check| &check.defects);
        let bug = defects
            .find(|defect| defect.law == Law::Resumes && defect.at_own_values)
            .filter(|_| finding.counterexample.chain.has_checkpoint());
        Some(Weakness { attack, finding, file: evidence.map(|evidence| evidence.file()), bug })
    });
    let trains = |weakness: &Weakness| weakness.finding.counterexample.chain.rules().trains;

    let distinct = all.unique_by(|weakness| (weakness.attack.failure, trains(weakness)));
    distinct.sorted_by_key(|weakness| !trains(weakness)).collect()
}

fn sentence(Weakness { attack, finding, bug, .. }: &Weakness) -> String {
    let chain = &finding.counterexample.chain;
    let earlier = &chain.links[..chain.links.len() - 1];
    let steps = counted(earlier.iter().map(|link| link.steps).sum(), "step");
    let cause = match attack.failure.kind() {
        _ if chain.rules().trains => {
            let phases =
                earlier.iter().filter_map(|link| Some(link.task.phase()?.describe(link.steps)));
            format!("In training, after {}", phases.format(" and then "))
        }
        Kind::Loop => {
            format!("When {} take turns", counted(chain.links.len(), "simple test function"))
        }
        Kind::Relay if finding.largest_gradient == 0.0 => "With gradients of 0".to_owned(),
        Kind::Relay if earlier.is_empty() => {
            format!("With gradients of up to {}", brief(finding.largest_gradient))
        }
        Kind::Relay => format!("After {steps} {}", place(&attack.pool)),
    };
    let resumes = if chain.has_checkpoint() { ", with a restart from a checkpoint" } else { "" };
    let carrier = finding.carriers.iter().find(|part| *part != "parameter");
    let carrier = carrier.map(|part| format!(" The cause is one part of its state: {part}."));
    let bug = bug.map(|bug| format!(" The bug {} is the likely cause.", bug.key));
    let harm = attack.failure.wording(chain.rules());
    let losses = finding.losses.map(|own| format!(" {}", losses(own))).unwrap_or_default();
    format!("{cause}{resumes}, it {harm}.{losses}{}", bug.or(carrier).unwrap_or_default())
}

/// Names the shortest chain on which the setup diverges just as it was given, be it a weakness or not.
fn shortest_divergence(certificate: &Certificate) -> Option<Point> {
    let is_as_given =
        |chain: &Chain| !chain.rules().trains || certificate.other_rate_in_training().is_none();
    let diverging = certificate.evidence.iter().filter(|Evidence { finding, .. }| {
        let chain = &finding.counterexample.chain;
        chain.failure == Failure::Divergence
            && is_as_given(chain)
            && is_telling(certificate, finding)
    });
    let shortest = diverging.min_by_key(|evidence| {
        let links = &evidence.finding.counterexample.chain.links;
        (links.len(), links.iter().map(|link| link.steps).sum::<usize>())
    });
    let Some(evidence) = shortest else {
        let mut alone = certificate.pools.values().flat_map(|pool| &pool.relay.fails_alone);
        let test = alone.find(|task| {
            task.test().is_some_and(|test| !certificate.is_of_matrices() || test.dims() > 1)
        })?;
        return Some(
            format!("At your settings, one test alone makes it diverge: `{test}`.").into(),
        );
    };
    let links = evidence.finding.counterexample.chain.links.iter().map(|link| {
        let resumes = if link.checkpoint { "a restart from a checkpoint and " } else { "" };
        format!("{resumes}{} of `{}`", counted(link.steps, "step"), link.task)
    });
    let text = format!(
        "The shortest chain found that makes it diverge at your settings: {}.{}",
        links.format(", then "),
        evidence.finding.losses.map(|own| format!(" {}", losses(own))).unwrap_or_default()
    );
    Some(Point { text, file: Some(evidence.file()) })
}

/// Of `all` the tests of a pool, on how many it diverges without any chain, and the yardstick too.
struct LoneFailures<'a> {
    pool: &'a str,
    all: HumanCount,
    own: HumanCount,
    shared: HumanCount,
}

fn lone_failures(certificate: &Certificate) -> impl Iterator<Item = LoneFailures<'_>> {
    let counts = certificate.against.iter().flat_map(|against| &against.also_fails_alone);
    counts.filter(|_| !certificate.is_of_matrices()).map(|(name, &shared)| {
        let pool = &certificate.pools[name];
        let all = pool.relay.tests_used + pool.relay.fails_alone.len();
        let [all, own, shared] =
            [all, pool.fails_alone().len(), shared].map(|count| HumanCount(count as u64));
        LoneFailures { pool: name, all, own, shared }
    })
}

/// The mildest pool on which the yardstick shares fewer than half of those.
fn lone_weakness(certificate: &Certificate) -> Option<String> {
    let LoneFailures { pool, all, own, shared } =
        lone_failures(certificate).find(|lone| lone.own.0 > 2 * lone.shared.0)?;
    let against = certificate.against.as_ref()?;
    let functions = place(pool).trim_start_matches("on ");
    Some(format!(
        "At your rate and with empty state, it diverges on {own} of {all} {functions}. {} shares {shared} of those {own}.",
        against.name
    ))
}

pub(super) fn answer(certificate: &Certificate, weaknesses: &Weaknesses) -> Answer {
    let name = certificate.against.as_ref().map_or("AdamW", |against| &against.name);
    let question = format!("What breaks it that does not break {name}?");
    if certificate.against.is_none()
        || certificate.attacks().all(|attack| !attack.tried_chains()) && weaknesses.is_empty()
    {
        return not_tried(question);
    }
    let chained =
        weaknesses.chained.iter().map(|own| Point { text: sentence(own), file: own.file.clone() });
    let points = chained.chain(weaknesses.alone.clone().map(Point::from)).collect_vec();
    let in_training = weaknesses.attacks().filter(|attack| attack.pool == "networks").count();
    let all = if points.len() == 1 {
        "1 weakness".to_owned()
    } else {
        format!("{} weaknesses", points.len())
    };
    let (verdict, tone) = match (points.len(), in_training) {
        (0, _) if certificate.is_of_matrices() && !certificate.pools.contains_key("networks") => {
            ("Too little was tried to say. Training was not attacked.".to_owned(), Colour::Yellow)
        }
        (0, _) => ("No weakness was found.".to_owned(), Colour::Green),
        (_, 0) if certificate.pools.contains_key("networks") => {
            (format!("{all}, seen on test functions only."), Colour::Yellow)
        }
        (_, 0) => (format!("{all} on test functions. Training was not attacked."), Colour::Yellow),
        _ => (format!("{all}, {in_training} seen in training."), Colour::Orange),
    };
    let mut points = first_of(points);
    points.extend(shortest_divergence(certificate));
    points.extend(not_counted(certificate, weaknesses, name).map(Point::from));
    Answer { question, verdict, tone: Some(tone), points, section: Some("findings") }
}

/// The failures that are no weaknesses beside the yardstick of this `name`.
fn not_counted(certificate: &Certificate, weaknesses: &Weaknesses, name: &str) -> Option<String> {
    let count = |kind| {
        let findings = certificate.evidence.iter().map(|each| &each.finding);
        let of_kind = findings
            .filter(|own| own.kind_of_finding == Some(kind) && is_telling(certificate, own));
        Some(of_kind.count()).filter(|&count| count > 0)
    };
    let common = count(KindOfFinding::Common)
        .map(|count| format!("{} that {name} has too", counted(count, "failure")));
    let exotic = count(KindOfFinding::Exotic).map(|count| {
        format!("{} that needed gradients above 1e6 or below 1e-10", counted(count, "failure"))
    });
    let alone = lone_failures(certificate).last().filter(|_| weaknesses.alone.is_none());
    let alone = alone.map(|lone| {
        let LoneFailures { own, shared, all, .. } = lone;
        format!("divergence on {own} of {all} test functions, since {name} shares {shared} of those {own}")
    });
    let matrices = certificate.is_of_matrices().then(|| {
        "what it does to a 1×1 matrix, as on most test functions, which is in the details"
            .to_owned()
    });
    let others = [common, exotic, alone, matrices].into_iter().flatten().join("; ");
    (!others.is_empty()).then(|| format!("Not counted as weaknesses: {others}."))
}
