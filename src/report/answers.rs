//! The four questions that a report answers first, in words that need no manual.

use itertools::Itertools;

use super::check;
use super::training::range;
use crate::adversary::{Attack, Finding, KindOfFinding};
use crate::certificate::{Certificate, Repair};
use crate::chain::{Failure, Kind};
use crate::numeric::text::{brief, counted, exact};
use crate::score::Colour;
use crate::training::Training;

const MOST_POINTS: usize = 3;
/// Shares of AdamW's score: below the first it trains much worse, and below the second hardly at all.
const NEAR_ADAMW: f64 = 0.9;
const HARDLY: f64 = 0.1;

pub(crate) struct Answer {
    pub question: String,
    /// A few words.
    pub verdict: String,
    pub tone: Option<Colour>,
    pub points: Vec<Point>,
    /// The id of the section with its evidence, if the page has one.
    pub section: Option<&'static str>,
}

pub(crate) struct Point {
    pub text: String,
    /// The file that shows it, within the report's folder.
    pub file: Option<String>,
}

impl From<String> for Point {
    fn from(text: String) -> Self {
        Self { text, file: None }
    }
}

impl Point {
    /// The id of its evidence on the page.
    pub fn anchor(&self) -> Option<String> {
        self.file.as_deref().map(anchor)
    }
}

pub(super) fn anchor(file: &str) -> String {
    file.trim_end_matches(".json").replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub(crate) fn answers(certificate: &Certificate) -> [Answer; 4] {
    let weaknesses = weaknesses(certificate);
    [
        code(certificate),
        training(certificate),
        breaks(certificate, &weaknesses),
        changes(certificate, &weaknesses),
    ]
}

fn not_tried(question: String) -> Answer {
    Answer {
        question,
        verdict: "Not tried.".to_owned(),
        tone: None,
        points: Vec::new(),
        section: None,
    }
}

/// The first few, and how many more there are.
fn first_of(mut points: Vec<Point>) -> Vec<Point> {
    if points.len() > MOST_POINTS + 1 {
        let more = format!("And {} more, in the details.", points.len() - MOST_POINTS);
        points.splice(MOST_POINTS.., [more.into()]);
    }
    points
}

fn code(certificate: &Certificate) -> Answer {
    let question = "Is the code right?".to_owned();
    let Some(found) = &certificate.check else { return not_tried(question) };
    let own = found.defects.iter().filter(|defect| defect.at_own_values).count();
    let (verdict, tone) = match (own, found.defects.len()) {
        (_, 0) => ("No bug was found.".to_owned(), Colour::Green),
        (0, all) => (
            format!("No bug was found at your settings. At others it has {}.", counted(all, "bug")),
            Colour::Orange,
        ),
        (_, all) => (format!("No. It has {}.", counted(all, "bug")), Colour::Red),
    };
    let defects = found.defects.iter().map(|defect| Point {
        text: format!("{}: {}", check::title(defect), defect.summary),
        file: Some(defect.file_name()),
    });
    let mut points = first_of(defects.collect());
    if points.is_empty() {
        let scenarios = counted(found.scenarios, "short run");
        points.push(
            format!("It broke no law of correct code in {scenarios} on tensors of many shapes.")
                .into(),
        );
        let twin = found.traits.nearest_rule.as_ref().filter(|rule| rule.departs_at.is_none());
        let twin = twin.filter(|_| certificate.is_in_python());
        points.extend(twin.map(|rule| format!("It moves as our own {} does.", rule.name).into()));
    }
    let section = (!found.defects.is_empty()).then_some("defects");
    Answer { question, verdict, tone: Some(tone), points, section }
}

fn share(score: f64) -> String {
    format!("{:.0}%", 100.0 * score.max(0.0))
}

/// Its best score over that of AdamW at the one rate that suits all networks best.
fn beside_adamw(training: &Training, score: f64) -> f64 {
    score / training.adamw.score
}

fn training(certificate: &Certificate) -> Answer {
    let question = "How well does it train, and at which rates?".to_owned();
    let Some(training) = &certificate.training else { return not_tried(question) };
    let ratio = beside_adamw(training, training.score);
    let (verdict, tone) = match ratio {
        1.03.. => ("Better than AdamW.", Colour::Blue),
        0.97.. => ("As well as AdamW.", Colour::Green),
        NEAR_ADAMW.. => ("A little worse than AdamW.", Colour::Yellow),
        HARDLY.. => ("Much worse than AdamW.", Colour::Red),
        _ => ("It hardly trains at all.", Colour::Red),
    };
    let at = training.best_lr.map_or("It has no rate to tune. It".to_owned(), |rate| {
        format!("At its best rate, lr={}, it", exact(rate))
    });
    let networks = match &training.networks[..] {
        [only] => format!("the network {}", only.name),
        several => counted(several.len(), "small network"),
    };
    let best = format!(
        "{at} lowers the held-out loss of {networks} {} as far as tuned AdamW does.",
        share(ratio)
    );
    let good = training.good_rates.map(|good| {
        let theirs = training.adamw.good_rates.map(|good| format!(" (AdamW's: {})", range(good)));
        format!("Rates that come within 5% of that: {}{}.", range(good), theirs.unwrap_or_default())
    });
    let own =
        training.own_lr.zip(training.own_score).filter(|_| training.own_lr != training.best_lr);
    let own = own.map(|(rate, score)| {
        format!("Your lr={} reaches {}.", exact(rate), share(beside_adamw(training, score)))
    });
    let failed = training
        .networks
        .iter()
        .filter(|network| network.score < HARDLY)
        .map(|network| &network.name)
        .join(", ");
    let failed = (!failed.is_empty())
        .then(|| format!("Even at its best it learns little or blows up on: {failed}."));
    let [good, own] = [good, own].map(|point| point.filter(|_| ratio >= HARDLY));
    let points = [Some(best), failed, good, own].into_iter().flatten().map(Point::from).collect();
    Answer {
        question,
        verdict: verdict.to_owned(),
        tone: Some(tone),
        points,
        section: Some("training"),
    }
}

/// Where a pool's failures happen.
fn place(pool: &str) -> &'static str {
    match pool {
        "networks" => "in training",
        "noisy" => "on noisy test functions",
        "full" => "on hard test functions",
        "extreme" => "at large or small gradients",
        _ => "on simple test functions",
    }
}

fn noun(failure: Failure) -> &'static str {
    match failure {
        Failure::Divergence => "divergence",
        Failure::Blowup => "blow-ups",
        Failure::Nonfinite => "NaN or errors",
        Failure::Stall => "stalls",
        Failure::Spike => "huge steps",
        Failure::Resonance => "growing swings",
        Failure::WrongWay => "drift uphill",
    }
}

struct Weakness<'a> {
    attack: &'a Attack,
    finding: &'a Finding,
    file: Option<String>,
}

/// One for each failure on unit tests, from the mildest pool, and those in training before them.
fn weaknesses(certificate: &Certificate) -> Vec<Weakness<'_>> {
    let all = certificate.attacks().filter_map(|attack| {
        let finding = attack
            .findings
            .iter()
            .find(|own| own.kind_of_finding == Some(KindOfFinding::Weakness))?;
        let evidence = certificate
            .evidence
            .iter()
            .find(|each| each.finding.counterexample.chain == finding.counterexample.chain);
        Some(Weakness { attack, finding, file: evidence.map(|evidence| evidence.file()) })
    });
    let trains = |weakness: &Weakness| weakness.finding.counterexample.chain.rules().trains;

    let distinct = all.unique_by(|weakness| (weakness.attack.failure, trains(weakness)));
    distinct.sorted_by_key(|weakness| !trains(weakness)).collect()
}

fn sentence(Weakness { attack, finding, .. }: &Weakness) -> String {
    let chain = &finding.counterexample.chain;
    let earlier = &chain.links[..chain.links.len() - 1];
    let steps = counted(earlier.iter().map(|link| link.steps).sum(), "step");
    let cause = match attack.failure.kind() {
        _ if chain.rules().trains => {
            let phases =
                earlier.iter().filter_map(|link| Some(link.test.phase()?.describe(link.steps)));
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
    let carrier = finding
        .carriers
        .iter()
        .find(|part| *part != "parameter")
        .map(|part| format!(" The cause is in its {part}."));
    format!("{cause}, it {}.{}", attack.failure.wording(chain.rules()), carrier.unwrap_or_default())
}

/// For each pool, on how many tests it diverges without any chain, and the yardstick on those.
fn lone_failures(certificate: &Certificate) -> impl Iterator<Item = (&String, usize, usize)> {
    let counts = certificate.against.iter().flat_map(|against| &against.also_fails_alone);
    counts.map(|(pool, &theirs)| (pool, certificate.pools[pool].fails_alone.len(), theirs))
}

/// The mildest pool on which the yardstick shares fewer than half of those.
fn lone_weakness(certificate: &Certificate) -> Option<String> {
    let (name, own, theirs) =
        lone_failures(certificate).find(|(_, own, theirs)| *own > 2 * theirs)?;
    let (pool, against) = (&certificate.pools[name], certificate.against.as_ref()?);
    let (all, functions) =
        (pool.tests_used + pool.relay.fails_alone.len(), place(name).trim_start_matches("on "));
    Some(format!(
        "At your rate it diverges from a fresh start on {own} of {all} {functions}, and {} on {theirs} of those.",
        against.name
    ))
}

fn breaks(certificate: &Certificate, weaknesses: &[Weakness]) -> Answer {
    let name = certificate.against.as_ref().map_or("AdamW", |against| &against.name);
    let question = format!("What breaks it that does not break {name}?");
    if certificate.against.is_none()
        || certificate.attacks().all(|attack| attack.verdict.is_none())
            && lone_weakness(certificate).is_none()
    {
        return not_tried(question);
    }
    let chained =
        weaknesses.iter().map(|own| Point { text: sentence(own), file: own.file.clone() });
    let points = chained.chain(lone_weakness(certificate).map(Point::from)).collect_vec();
    let in_training = weaknesses.iter().filter(|own| own.attack.pool == "networks").count();
    let all = if points.len() == 1 {
        "1 weakness".to_owned()
    } else {
        format!("{} weaknesses", points.len())
    };
    let (verdict, tone) = match (points.len(), in_training) {
        (0, _) => ("No weakness was found.".to_owned(), Colour::Green),
        (_, 0) if certificate.pools.contains_key("networks") => {
            (format!("{all}, seen on test functions only."), Colour::Yellow)
        }
        (_, 0) => (format!("{all} on test functions. Training was not attacked."), Colour::Yellow),
        _ => (format!("{all}, {in_training} seen in training."), Colour::Orange),
    };
    let count = |kind| {
        let of_kind =
            certificate.evidence.iter().filter(|each| each.finding.kind_of_finding == Some(kind));
        Some(of_kind.count()).filter(|&count| count > 0).map(|count| counted(count, "failure"))
    };
    let alone = lone_failures(certificate).last().map(|(_, own, theirs)| {
        format!(
            "divergence from a fresh start on {}, {theirs} of which break {name} too",
            counted(own, "test function")
        )
    });
    let others = [
        alone.filter(|_| lone_weakness(certificate).is_none()),
        count(KindOfFinding::Common).map(|failures| format!("{failures} shared with {name}")),
        count(KindOfFinding::Exotic)
            .map(|failures| format!("{failures} at gradients above 1e6 or below 1e-10")),
    ];
    let others = others.into_iter().flatten().join("; ");
    let mut points = first_of(points);
    points.extend((!others.is_empty()).then(|| format!("Not counted: {others}.").into()));
    Answer { question, verdict, tone: Some(tone), points, section: Some("findings") }
}

/// The failures of those of `attacks` that a repair has `named`.
fn plainly<'a>(named: &[String], attacks: impl Iterator<Item = &'a Attack>) -> String {
    let attacks = attacks.filter(|attack| named.contains(&Repair::name_of(attack)));
    let by_place = attacks.chunk_by(|attack| place(&attack.pool));
    let group = |(place, attacks): (_, Vec<&Attack>)| {
        format!("{} {place}", attacks.iter().map(|attack| noun(attack.failure)).join(", "))
    };
    by_place.into_iter().map(|(place, attacks)| group((place, attacks.collect()))).join("; ")
}

fn changes(certificate: &Certificate, weaknesses: &[Weakness]) -> Answer {
    let question = "What should I change?".to_owned();
    let defects = certificate.check.iter().flat_map(|check| &check.defects);
    let defects = defects.filter(|defect| !defect.expected).map(|defect| Point {
        text: format!("Fix the bug {}.", defect.key),
        file: Some(defect.file_name()),
    });
    let mut points = first_of(defects.collect());
    let mut verdict = (!points.is_empty()).then(|| "Fix the code first.".to_owned());

    let training = certificate.training.as_ref();
    if let Some(training) = training.filter(|own| beside_adamw(own, own.score) < NEAR_ADAMW) {
        verdict.get_or_insert_with(|| "The rule, or its settings.".to_owned());
        let tuning = if training.best_lr.is_some() { "No rate makes it" } else { "It does not" };
        points.push(format!("{tuning} train these networks nearly as well as AdamW.").into());
    }
    let trains = training.filter(|own| beside_adamw(own, own.score) >= HARDLY);
    if let Some(rate) =
        trains.and_then(|own| own.good_lr().filter(|&rate| Some(rate) != own.own_lr))
    {
        verdict.get_or_insert_with(|| "The learning rate.".to_owned());
        points.push(format!("Try lr={}. Larger models often need less.", exact(rate)).into());
    }
    let cures = certificate.repairs.iter().filter_map(|repair| {
        let mended = plainly(&repair.mends, weaknesses.iter().map(|own| own.attack));
        let brought = plainly(&repair.side_effects, certificate.attacks());
        let brought = if brought.is_empty() { brought } else { format!(" It brought {brought}.") };
        (!mended.is_empty())
            .then(|| (repair, format!("{} ended the {mended}.{brought}", repair.change)))
    });
    let most_mended = |(repair, _): &(&Repair, String)| {
        let mended =
            weaknesses.iter().map(|own| repair.mends.contains(&Repair::name_of(own.attack)));
        std::cmp::Reverse((mended.collect_vec(), repair.survives))
    };
    let cures = cures.sorted_by_key(most_mended).take(2).collect_vec();
    if let Some((repair, _)) = cures.first() {
        verdict.get_or_insert_with(|| format!("Try {}.", repair.change));
    } else if !weaknesses.is_empty() {
        let remains = |own: &Weakness| {
            certificate
                .repairs
                .iter()
                .any(|repair| repair.remains.contains(&Repair::name_of(own.attack)))
        };
        let none = match weaknesses.iter().all(remains) {
            true => "None of the usual cures ends its weaknesses.",
            false => "Cures were not tried on every weakness.",
        };
        points.push(none.to_owned().into());
    }
    if !weaknesses.is_empty() || lone_weakness(certificate).is_some() {
        verdict.get_or_insert_with(|| "No cure was found.".to_owned());
    }
    points.extend(cures.into_iter().map(|(_, text)| text.into()));
    let usual = match certificate.partial {
        true => "Too little was tried to say.",
        false => "Nothing, by what was tried.",
    };
    let section = (!certificate.repairs.is_empty()).then_some("repairs");
    Answer { question, verdict: verdict.unwrap_or(usual.to_owned()), tone: None, points, section }
}
