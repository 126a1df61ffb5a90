//! What breaks it?

use indicatif::HumanCount;
use itertools::{Itertools, chain};

use super::margins::{disturbance, name_of};
use super::searches::limits;
use super::{Answer, Point, first_of, not_tried};
use crate::adversary::Finding;
use crate::certificate::{Certificate, Evidence};
use crate::chain::{Chain, Failure, Link};
use crate::numeric::text::{brief, counted, exact, percent, rounded};
use crate::report::certificate::counterexample_file;
use crate::report::margins;
use crate::report::prose::{at_lr, losses};
use crate::{Losses, Margin, Stress, Test};

const ALONE: &str = "Some test functions alone.";

/// A few words for a way to break it, and the points that say more.
struct Break {
    verdict: String,
    points: Vec<Point>,
}

impl Break {
    fn new(verdict: &str, point: Point) -> Self {
        Self { verdict: verdict.to_owned(), points: vec![point] }
    }
}

pub(super) fn answer(certificate: &Certificate) -> Answer {
    let question = "What breaks it?".to_owned();
    let found = chain!(
        weakest_margin(certificate),
        in_training(certificate),
        shortest_divergence(certificate),
        lone_divergence(certificate).or_else(|| in_the_suite(certificate)),
        other_failures(certificate)
    )
    .collect_vec();
    let limits = limits(certificate);
    let verdict = match found.first() {
        Some(first) => first.verdict.clone(),
        None if certificate.attacks().all(|attack| !attack.tried_chains()) => {
            return not_tried(question);
        }
        None if certificate.partial || certificate.is_of_matrices() => {
            "Too little was tried to say.".to_owned()
        }
        None if limits.is_empty() => "Nothing that was tried.".to_owned(),
        None => "Nothing in a narrow search, which says little.".to_owned(),
    };
    let limits = (!limits.is_empty()).then(|| Point::essential(limits.join(" ")));
    let points = found.into_iter().flat_map(|each| each.points).chain(limits).collect();
    Answer { question, verdict, tone: None, points, section: Some("findings") }
}

fn chain_of(evidence: &Evidence) -> &Chain {
    &evidence.finding.counterexample.chain
}

/// What an optimizer of whole matrices does to a single number says little about it.
fn tells(certificate: &Certificate, dims: usize) -> bool {
    dims > 1 || !certificate.is_of_matrices()
}

fn telling(certificate: &Certificate) -> impl Iterator<Item = &Evidence> {
    certificate.evidence.iter().filter(|each| tells(certificate, chain_of(each).dims()))
}

/// Margins and training use other rates than the one that was given.
fn own_rate(certificate: &Certificate) -> String {
    let rate = certificate.training.as_ref().and_then(|training| training.own_lr);
    rate.map_or("your settings".to_owned(), |rate| format!("your lr={}", exact(rate)))
}

fn beside_control(finding: &Finding) -> String {
    finding.losses.map(|own| format!(" {}", losses(own))).unwrap_or_default()
}

fn weakest_margin(certificate: &Certificate) -> Option<Break> {
    let measured = certificate.margins.as_ref()?;
    let weakest = measured.weakest.as_ref()?;
    let carriers =
        weakest.carriers.iter().map(|own| format!("{} ({})", own.part, percent(own.share)));
    let cause = match &weakest.carriers[..] {
        [] => String::new(),
        _ => format!(" Restoring one part of its state undoes: {}.", carriers.format(", ")),
    };
    let raises_rate = matches!(weakest.stress, Stress::Rate | Stress::ColdStart);
    let raised = |rate| if raises_rate { rounded(weakest.dose * rate, 2) } else { rate };
    let Losses { untrained, chain, control, .. } = weakest.losses?;
    // Rounded up, as the share that it keeps is rounded down.
    let lost = (100.0 * (chain - control) / (untrained - control)).ceil().min(100.0);
    let ending = match chain.is_finite() {
        true => format!("held-out loss {}, undisturbed {}", brief(chain), brief(control)),
        false => "it blows up".to_owned(),
    };
    let run = format!(
        "That costs {lost}% of its progress on {}{}, in the worst of {} runs ({ending}).",
        measured.own.network,
        at_lr(measured.own.best_lr.map(raised)),
        measured.own.seeds
    );
    let is_near = |theirs: &&Margin| {
        let ratio = theirs.dose / measured.own.margins[&weakest.stress].dose;
        !theirs.at_least && !measured.is_yardstick() && (0.5..=2.0).contains(&ratio)
    };
    let theirs = measured.against.margins.get(&weakest.stress).filter(is_near);
    let level = theirs.map(|_| format!(" {} breaks nearby too.", name_of(&measured.against)));
    let text = format!("{run}{}{cause}", level.unwrap_or_default());
    let dose = margins::size(weakest.dose);
    let verdict = format!("Training with {}.", disturbance(&measured.own, weakest.stress, &dose));
    let point = match certificate.weakest_run() {
        Some((name, _)) => Point::shown(text, counterexample_file(&name)),
        None => Point::at(text, "margins"),
    };
    Some(Break::new(&verdict, point))
}

fn in_training(certificate: &Certificate) -> Option<Break> {
    let shocks = telling(certificate).filter(|each| chain_of(each).rules().trains);
    let points = shocks.unique_by(|each| chain_of(each).failure).map(|evidence| {
        let chain = chain_of(evidence);
        let earlier = &chain.links[..chain.links.len() - 1];
        let phases =
            earlier.iter().filter_map(|link| Some(link.task.phase()?.describe(link.steps)));
        let text = format!(
            "On {}{}, after {}, it {}.{}",
            chain.links[0].network().map_or("", |network| network.name()),
            evidence.rate_beside(certificate),
            phases.format(" and then "),
            chain.failure.wording(chain.rules()),
            beside_control(&evidence.finding)
        );
        Point::shown(text, evidence.file())
    });
    let points = first_of(points.collect());
    (!points.is_empty()).then(|| Break { verdict: "A shock in training.".to_owned(), points })
}

/// The shortest chain on which the setup diverges just as it was given, whoever else does.
fn shortest_divergence(certificate: &Certificate) -> Option<Break> {
    let is_as_given =
        |chain: &Chain| !chain.rules().trains || certificate.other_rate_in_training().is_none();
    let diverging = telling(certificate).filter(|each| {
        chain_of(each).failure == Failure::Divergence && is_as_given(chain_of(each))
    });
    let evidence = diverging.min_by_key(|each| {
        let links = &chain_of(each).links;
        (links.len(), links.iter().map(|link| link.steps).sum::<usize>())
    })?;
    let (links, describe) = (&chain_of(evidence).links, |link: &Link| {
        let resumes = if link.checkpoint { "a restart from a checkpoint and " } else { "" };
        format!("{resumes}{} of `{}`", counted(link.steps, "step"), link.task)
    });
    let kind = if chain_of(evidence).rules().trains {
        "Phases of training"
    } else {
        "Tiny test functions"
    };
    let text = format!(
        "{kind} in a row make it diverge at {}. The shortest chain found: {}.{}",
        own_rate(certificate),
        links.iter().map(describe).format(", then "),
        beside_control(&evidence.finding)
    );
    let verdict = format!("A chain of {}.", counted(links.len(), "test function"));
    Some(Break::new(&verdict, Point::essential(Point::shown(text, evidence.file()))))
}

/// On the mildest pool that shows it.
fn lone_divergence(certificate: &Certificate) -> Option<Break> {
    certificate.pools.values().enumerate().find_map(|(index, pool)| {
        let relay = &pool.relay;
        let mut tests = relay.lone_failures().filter_map(|task| task.test());
        let test = tests.find(|test| tells(certificate, test.dims()))?;
        let counts = [relay.lone_failures().count(), relay.tests_used + relay.fails_alone.len()];
        // Nearly every optimizer diverges on some of the hardest tests.
        let point = Point {
            is_essential: index == 0,
            ..diverges_alone(certificate, counts, test, "alone")
        };
        Some(Break::new(ALONE, point))
    })
}

/// The suite is scored whole, even if no chains were searched on it.
fn in_the_suite(certificate: &Certificate) -> Option<Break> {
    let mut tests = certificate.diverging_tests();
    let test = tests.find(|test| tells(certificate, test.dims()))?;
    let counts = [certificate.diverging_tests().count(), certificate.colours.total()];
    Some(Break::new(ALONE, diverges_alone(certificate, counts, test, "scores")))
}

fn diverges_alone(
    certificate: &Certificate,
    counts: [usize; 2],
    example: &Test,
    anchor: &str,
) -> Point {
    let [own, all] = counts.map(|count| HumanCount(count as u64));
    let text = format!(
        "Even with fresh state, some runs at {} diverge on {own} of {all} test functions, such as `{example}`.",
        own_rate(certificate)
    );
    Point::at(text, anchor)
}

fn other_failures(certificate: &Certificate) -> Option<Break> {
    let chains = telling(certificate).map(chain_of).filter(|chain| !chain.rules().trains);
    let others = chains.filter(|chain| chain.failure != Failure::Divergence);
    // An overflow is found twice, since a blow-up includes non-finite numbers.
    let others = others.unique_by(|chain| chain.links.iter().join(" "));
    let (extreme, usual): (Vec<_>, Vec<_>) = others.partition(|chain| chain.extreme);
    let places =
        [(usual, "on simple test functions"), (extreme, "under zero, tiny or huge gradients")];
    let found = places.iter().filter(|(chains, _)| !chains.is_empty()).map(|(chains, place)| {
        format!("{} {place}", chains.iter().map(|chain| noun(chain.failure)).unique().format(", "))
    });
    let found = Some(found.format("; ").to_string()).filter(|text| !text.is_empty())?;
    Some(Break::new(
        "Chains of test functions.",
        Point::at(format!("The searches found {found}."), "findings"),
    ))
}

fn noun(failure: Failure) -> &'static str {
    match failure {
        Failure::Divergence => "divergence",
        Failure::Blowup => "blow-ups",
        Failure::Nonfinite => "non-finite numbers",
        Failure::Stall => "stalls",
        Failure::Spike => "spikes in its steps",
        Failure::Resonance => "resonance",
        Failure::WrongWay => "wrong-way drift",
        Failure::Shortfall => "lasting harm",
    }
}
