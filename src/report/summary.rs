//! A certificate's first screen, in words that need no knowledge of the paper.

use itertools::Itertools;

use super::attractors::{long_run_summary, short_rarity};
use super::proof;
use super::prose::{percent, safe_range, telling_score};
use crate::adversary::{Attack, Frontier, Verdict};
use crate::certificate::{Certificate, PoolVerdict, Repair};
use crate::chain::{Failure, Kind};
use crate::numeric::text::{brief, counted};
use crate::score::Colour;

/// Below this median score, passing says little.
const BARELY_MOVES: f64 = 0.1;

pub(crate) struct Summary {
    pub tone: Colour,
    pub headline: String,
    pub rates: Vec<String>,
    pub scores: String,
    pub long_run: Option<String>,
    pub breaks: Vec<String>,
    pub changes: Vec<String>,
    /// What each proof shows, or why there is none.
    pub proofs: Vec<String>,
    pub rows: Vec<Row>,
}

/// One line of the table of verdicts.
pub(crate) struct Row {
    pub pool: String,
    pub check: String,
    pub verdict: String,
    pub tone: Option<Colour>,
    pub detail: String,
}

pub(super) fn tone_of(verdict: Option<Verdict>) -> Option<Colour> {
    verdict.map(|verdict| match verdict {
        Verdict::Refuted => Colour::Red,
        Verdict::Unrefuted => Colour::Green,
        Verdict::Proved => Colour::Blue,
    })
}

pub(super) fn verdict_name(verdict: Option<Verdict>) -> String {
    verdict.map_or("no verdict".to_owned(), |verdict| verdict.to_string())
}

impl Summary {
    pub fn of(certificate: &Certificate) -> Self {
        let (tone, headline) = match certificate.pools.first() {
            Some((name, pool)) => headline(name, pool),
            None => (Colour::Yellow, "No pool was attacked, so there is no verdict.".to_owned()),
        };
        let colours = Colour::ALL
            .iter()
            .map(|&colour| {
                format!("{} {colour}", indicatif::HumanCount(certificate.colours.of(colour) as u64))
            })
            .join(", ");
        let median = certificate.median_score.map_or("none".to_owned(), brief);
        let tests = counted(certificate.colours.total(), "scorable test");
        Self {
            tone,
            headline,
            rates: [
                ("Safe rates", certificate.rates.as_ref()),
                ("Adam's", certificate.other_rates()),
            ]
            .into_iter()
            .filter_map(|(whose, rates)| Some(format!("{whose}: {}.", safe_rates(rates?))))
            .collect(),
            scores: format!("Median score {median} on {tests} (tuned SGD scores 1): {colours}."),
            long_run: certificate.long_run.as_ref().and_then(long_run_summary),
            breaks: breaks(certificate),
            changes: changes(certificate),
            proofs: proof::in_certificate(certificate),
            rows: rows(certificate),
        }
    }
}

fn safe_rates(rates: &Frontier) -> String {
    let Some(range) = rates.best_range() else { return "none of those tried".to_owned() };
    let others = rates.safe_ranges.len() - 1;
    let more = if others > 0 {
        format!(" (and {} with a lower score)", counted(others, "other range"))
    } else {
        String::new()
    };
    format!("{}{more}", safe_range(&rates.key, range))
}

fn headline(name: &str, pool: &PoolVerdict) -> (Colour, String) {
    let (relay, alone) = (&pool.relay, pool.fails_alone.len());
    if alone > 0 {
        let all = counted(pool.tests_used + relay.fails_alone.len(), &format!("{name} test"));
        return (
            Colour::Red,
            format!("Not safe: it diverges on {alone} of {all} without any chain."),
        );
    }
    if let (Some(finding), Some(worst)) = (relay.findings.first(), relay.worst_score) {
        let links = counted(finding.counterexample.chain.links.len(), "test");
        let rate = relay.random_failures.map_or(String::new(), |rate| match rate.count {
            0 => format!(", in under {} of random chains", percent(rate.high)),
            _ => format!(", in {} of random chains", percent(rate.rate)),
        });
        let odds = pool.rarity.as_ref().and_then(short_rarity);
        let rate = odds.map_or(rate, |odds| format!(", in {odds} random chains"));
        let slight = worst > -1.0 && finding.steps_to_recover.is_some();
        let (tone, harm) =
            if slight { (Colour::Orange, "slight and heals") } else { (Colour::Red, "serious") };
        let (wording, measure) = (relay.failure.description().wording, relay.failure.measure());
        return (
            tone,
            format!(
                "Breakable: in a chain of {links} from the {name} pool it {wording}. The harm is {harm} (worst {measure} {}{rate}).",
                brief(worst)
            ),
        );
    }
    let slow = pool.median_score.filter(|&median| median < BARELY_MOVES);
    let caveat = slow.map_or(String::new(), |median| {
        format!(" But it barely moves: its median score there is {}.", brief(median))
    });
    let (tone, claim) = match pool.verdict {
        Some(Verdict::Proved) => (
            Colour::Blue,
            format!("Proved safe on the {name} pool: no chain of any length makes it diverge."),
        ),
        Some(Verdict::Refuted) => {
            (Colour::Red, format!("Breakable: a chain from the {name} pool makes it fail."))
        }
        Some(Verdict::Unrefuted) => {
            let chains = counted(relay.chains_tried, "chain");
            (
                Colour::Green,
                format!(
                    "No {} was found on the {name} pool, alone or in {chains}. That is evidence, not proof.",
                    relay.failure
                ),
            )
        }
        None => (Colour::Yellow, format!("No chain could be made from the {name} pool.")),
    };
    (if slow.is_some() { Colour::Yellow } else { tone }, claim + &caveat)
}

/// Each way in which it fails, on the mildest pool that shows it.
fn breaks(certificate: &Certificate) -> Vec<String> {
    let alone = certificate.pools.iter().find_map(|(name, pool)| {
        let first = pool.fails_alone.first()?;
        Some(format!(
            "Alone, it diverges on {} of the {name} pool, such as {first}.",
            counted(pool.fails_alone.len(), "test")
        ))
    });
    let chained = certificate
        .attacks()
        .filter(|attack| attack.is_refuted())
        .unique_by(|attack| attack.failure)
        .map(|attack| {
            let finding = attack.findings.first();
            let setting = match (
                attack.failure.kind(),
                finding.map(|finding| finding.counterexample.chain.links.len()),
            ) {
                (Kind::Loop, _) => "In a repeating loop of tests".to_owned(),
                (_, Some(1)) => format!("On one test of the {} pool", attack.pool),
                _ => format!("After other tests of the {} pool", attack.pool),
            };
            let carrier = finding
                .and_then(|finding| finding.carriers.first())
                .map_or(String::new(), |part| format!(" (through its {part})"));
            format!("{setting}, it {}{carrier}.", attack.failure.description().wording)
        });
    alone.into_iter().chain(chained).collect()
}

fn changes(certificate: &Certificate) -> Vec<String> {
    let advice = |repair: &Repair| {
        let score = repair.median_score.zip(repair.cost).map_or(String::new(), |(score, cost)| {
            format!("; median score {}, from {}", brief(score), brief(score + cost))
        });
        let harm = if repair.survives {
            String::new()
        } else {
            format!(", but brings {}", repair.side_effects.join(", "))
        };
        format!("{} mends {}{harm}{score}.", repair.change, repair.mends.join(", "))
    };
    let useful = certificate
        .repairs
        .iter()
        .filter(|repair| !repair.mends.is_empty())
        .map(advice)
        .collect_vec();
    match (useful.is_empty(), certificate.repairs.is_empty()) {
        (false, _) => useful,
        (true, false) => vec![format!(
            "None of the usual cures helps: {}.",
            certificate.repairs.iter().map(|repair| &repair.change).join(", ")
        )],
        (true, true) => vec!["No cures were tried.".to_owned()],
    }
}

fn rows(certificate: &Certificate) -> Vec<Row> {
    let mut rows = Vec::new();
    for attack in certificate.attacks() {
        if attack.failure == Failure::Divergence {
            let (failing, all) =
                (attack.fails_alone.len(), attack.fails_alone.len() + attack.tests_used);
            let median = attack
                .median_score
                .map_or(String::new(), |median| format!(", median score {}", brief(median)));
            rows.push(Row {
                pool: attack.pool.clone(),
                check: "each test alone".to_owned(),
                verdict: (if failing > 0 { "refuted" } else { "passed" }).to_owned(),
                tone: Some(if failing > 0 { Colour::Red } else { Colour::Green }),
                detail: format!("{failing} of {all} diverge{median}"),
            });
        }
        rows.push(Row {
            pool: if attack.failure.kind() == Kind::Loop {
                "loops".to_owned()
            } else {
                attack.pool.clone()
            },
            check: attack.failure.to_string(),
            verdict: verdict_name(attack.verdict),
            tone: tone_of(attack.verdict),
            detail: detail(attack),
        });
    }
    rows.extend(certificate.stability.iter().map(|attempt| Row {
        pool: "loops".to_owned(),
        check: "stability".to_owned(),
        verdict: verdict_name(attempt.verdict),
        tone: tone_of(attempt.verdict),
        detail: "on quadratic bowls only, by a checked proof".to_owned(),
    }));
    rows
}

fn detail(attack: &Attack) -> String {
    if attack.verdict.is_none() {
        return "the tests that are left make no chain".to_owned();
    }
    let tried = format!(
        "{}{}",
        if attack.exhaustive { "all " } else { "" },
        counted(attack.chains_tried, "chain")
    );
    let worst = telling_score(attack)
        .map(|score| format!("worst {} {}", attack.failure.measure(), brief(score)));
    if attack.verdict == Some(Verdict::Proved) {
        let worst = worst.map(|worst| format!(", {worst}")).unwrap_or_default();
        return format!("a checked proof; also {tried}{worst}");
    }
    let random = attack.random_failures.map(|rate| match rate.count {
        0 => format!("under {} at random", percent(rate.high)),
        _ => format!("{} at random", percent(rate.rate)),
    });
    [Some(tried), worst, random].into_iter().flatten().join(", ")
}
