//! The details under a certificate's answers, in words that need no knowledge of the paper.

use itertools::Itertools;

use super::attractors::long_run_summary;
use super::headline::{Headline, lone_failures};
use super::prose::{NOT_TRIED, percent, some_of, telling_score};
use super::standing::narrowed;
use super::{check, margins, proof, training};
use crate::adversary::{Attack, Standing};
use crate::certificate::{Certificate, Repair, Stage};
use crate::chain::{Failure, Kind};
use crate::numeric::text::{brief, counted};
use crate::score::Colour;

pub(crate) struct Summary {
    pub headline: Headline,
    pub scores: String,
    /// Which shapes and parameter groups were stepped, if the optimizer has any.
    pub stepped: Option<String>,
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

impl Row {
    pub fn cells(&self) -> Vec<String> {
        [&self.pool, &self.check, &self.verdict, &self.detail].map(String::clone).to_vec()
    }
}

impl Summary {
    pub fn of(certificate: &Certificate) -> Self {
        Self {
            headline: Headline::of(certificate),
            stepped: stepped(certificate),
            scores: scores(certificate),
            long_run: certificate.long_run.as_ref().and_then(long_run_summary),
            breaks: breaks(certificate),
            changes: changes(certificate),
            proofs: proof::in_certificate(certificate),
            rows: rows(certificate),
        }
    }
}

/// What came of a stage that has just ended, in one line.
pub(crate) fn news(certificate: &Certificate, stage: &Stage) -> String {
    let result = match stage {
        Stage::Check => certificate.check.as_ref().map(check::verdict),
        Stage::Training => certificate.training.iter().flat_map(training::sentences).next(),
        Stage::Margins => certificate.margins.iter().flat_map(margins::sentences).next(),
        Stage::Scores => Some(scores(certificate)),
        Stage::Search(pool, failure) => certificate
            .attacks()
            .find(|own| (&own.pool, &own.failure) == (pool, failure))
            .map(|own| format!("{failure}: {}; {}.", own.standing.plain(), detail(own))),
        Stage::Repairs => changes(certificate).into_iter().next(),
        Stage::Attractors => certificate.long_run.as_ref().and_then(long_run_summary),
    };
    format!("{stage}: {}", result.as_deref().unwrap_or("left out."))
}

fn scores(certificate: &Certificate) -> String {
    if certificate.scores.is_empty() {
        return "The unit tests were not scored.".to_owned();
    }
    let count = |colour| indicatif::HumanCount(certificate.colours.of(colour) as u64);
    let colours = Colour::ALL.map(|colour| format!("{}: {}", colour.meaning(), count(colour)));
    format!(
        "Unit tests: median score {} on {} of the {} suite, where tuned SGD scores 1 ({}).",
        certificate.median_score.map_or("none".to_owned(), brief),
        counted(certificate.colours.total(), "scorable test"),
        certificate.suite,
        colours.join("; ")
    )
}

fn stepped(certificate: &Certificate) -> Option<String> {
    let facts = [
        ("shapes", "Shapes stepped"),
        ("groups", "Parameter groups"),
        ("no effect", "Values with no effect there"),
    ];
    let known = facts
        .iter()
        .filter_map(|(name, title)| Some(format!("{title}: {}.", certificate.facts.get(*name)?)));
    Some(known.format(" ").to_string()).filter(|text| !text.is_empty())
}

/// The tests of the suite that diverge alone, of which the pools may hold only some.
fn diverging(certificate: &Certificate) -> Option<String> {
    let tests = certificate.diverging_tests().cloned().collect_vec();
    let is_named = certificate
        .pools
        .values()
        .find(|pool| pool.standing == Standing::FailsAlone)
        .is_some_and(|pool| pool.fails_alone().len() == tests.len());
    (!tests.is_empty() && !is_named).then(|| {
        format!(
            "Alone, it diverges on {} of the {} suite: {}.",
            counted(tests.len(), "test"),
            certificate.suite,
            some_of(&tests)
        )
    })
}

/// Each way in which it fails, on the mildest pool that shows it.
fn breaks(certificate: &Certificate) -> Vec<String> {
    let alone = certificate.pools.iter().find(|(_, pool)| pool.standing == Standing::FailsAlone);
    let alone = alone.map(|(name, pool)| {
        format!(
            "On the {name} pool, {}, such as {}.",
            lone_failures(&pool.relay),
            pool.fails_alone()[0]
        )
    });
    let chained = certificate
        .attacks()
        .filter(|attack| attack.is_refuted())
        .unique_by(|attack| (attack.failure, attack.pool == "networks"))
        .map(|attack| {
            let finding = attack.findings.first();
            let rules = finding.map(|finding| finding.counterexample.chain.rules());
            let setting = match (
                attack.failure.kind(),
                finding.map(|finding| finding.counterexample.chain.links.len()),
            ) {
                _ if rules.is_some_and(|rules| rules.trains) => {
                    "After a shock in training".to_owned()
                }
                (Kind::Loop, _) => "In a repeating loop of tests".to_owned(),
                (_, Some(1)) => format!("On one test of the {} pool", attack.pool),
                _ => format!("After other tests of the {} pool", attack.pool),
            };
            let carrier = finding
                .and_then(|finding| finding.carriers.first())
                .map_or(String::new(), |part| format!(" (through its {part})"));
            let wording = rules.map_or(attack.failure.description().wording, |rules| {
                attack.failure.wording(rules)
            });
            format!("{setting}, it {wording}{carrier}.")
        });
    alone.into_iter().chain(chained).chain(diverging(certificate)).collect()
}

fn changes(certificate: &Certificate) -> Vec<String> {
    let advice = |repair: &Repair| {
        let score = repair.median_score.zip(repair.cost).map_or(String::new(), |(score, cost)| {
            format!(
                "; its median score on the first pool is then {}, from {}",
                brief(score),
                brief(score + cost)
            )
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
            "None of the usual repairs helps: {}.",
            certificate.repairs.iter().map(|repair| &repair.change).join(", ")
        )],
        (true, true) => vec!["No repairs were tried.".to_owned()],
    }
}

fn rows(certificate: &Certificate) -> Vec<Row> {
    let mut rows = Vec::new();
    for attack in certificate.attacks() {
        if attack.failure == Failure::Divergence
            && (attack.pool != "networks" || attack.standing == Standing::FailsAlone)
        {
            let failing = attack.standing == Standing::FailsAlone;
            let median = attack.median_score.map_or(String::new(), |median| {
                format!(", and its median score on them is {}", brief(median))
            });
            rows.push(Row {
                pool: attack.pool.clone(),
                check: "divergence alone".to_owned(),
                verdict: (if failing { Standing::Refuted } else { Standing::Passed })
                    .plain()
                    .to_owned(),
                tone: Some(if failing { Colour::Red } else { Colour::Green }),
                detail: format!("{}{median}", lone_failures(attack)),
            });
        }
        rows.push(Row {
            pool: if attack.failure.kind() == Kind::Loop {
                "loops".to_owned()
            } else {
                attack.pool.clone()
            },
            check: match (attack.failure, &attack.pool[..]) {
                (Failure::Spike, "networks") => "harmful spike".to_owned(),
                (failure, _) => failure.to_string(),
            },
            verdict: attack.standing.plain().to_owned(),
            tone: attack.standing.tone(),
            detail: detail(attack)
                + &narrowed(attack.narrowing().filter(|_| attack.standing.passes())),
        });
    }
    rows.extend(certificate.stability.iter().map(|attempt| Row {
        pool: "loops".to_owned(),
        check: "stability".to_owned(),
        verdict: attempt.standing.word().to_owned(),
        tone: attempt.standing.tone(),
        detail: "on quadratic bowls only, by a checked proof".to_owned(),
    }));
    rows
}

fn detail(attack: &Attack) -> String {
    if !attack.tried_chains() {
        return NOT_TRIED.to_owned();
    }
    let tried = format!(
        "{}{}",
        if attack.exhaustive { "all " } else { "" },
        counted(attack.scope.chains, "chain")
    );
    let worst = telling_score(attack)
        .map(|score| format!("worst {} {}", attack.failure.measure(), brief(score)));
    if attack.chains == Standing::Proved {
        let worst = worst.map(|worst| format!(", {worst}")).unwrap_or_default();
        return format!("a checked proof; also {tried}{worst}");
    }
    let random = attack.random_failures.map(|rate| match rate.count {
        0 => format!("under {} at random", percent(rate.high)),
        _ if attack.is_refuted() => format!("{} at random", percent(rate.rate)),
        _ => "some at random that other seeds did not confirm".to_owned(),
    });
    [Some(tried), worst, random].into_iter().flatten().join(", ")
}
