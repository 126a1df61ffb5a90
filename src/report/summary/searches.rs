//! What each search for a failing chain found.

use itertools::{Itertools, chain};

use super::anchor;
use crate::adversary::{Attack, Standing};
use crate::certificate::Certificate;
use crate::chain::{Failure, Kind, StandardPool};
use crate::numeric::text::{brief, counted, percent};
use crate::report::attractors::short_rarity;
use crate::report::prose::{NOT_TRIED, at_other_rate, telling_score};
use crate::report::standing::narrowed;
use crate::score::Colour;

/// Below this median score, passing says little.
const BARELY_MOVES: f64 = 0.1;

pub(crate) struct Searches {
    /// What was found, and then what limits that.
    pub sentences: Vec<String>,
    pub rows: Vec<Row>,
}

pub(crate) struct Row {
    pub pool: String,
    pub failure: String,
    pub standing: Standing,
    pub tone: Option<Colour>,
    pub grounds: String,
    /// The id of what was found, on the page.
    pub anchor: Option<String>,
}

impl Row {
    pub fn cells(&self) -> Vec<String> {
        [&self.pool, &self.failure, self.standing.plain(), &self.grounds].map(String::from).into()
    }
}

impl Searches {
    pub fn of(certificate: &Certificate) -> Self {
        let limits = limits(certificate);
        let mut rows = rows(certificate);
        // Green would say that it is safe, which a narrow search cannot show.
        for row in rows.iter_mut().filter(|row| row.standing.passes()) {
            row.tone = row.tone.filter(|_| limits.is_empty() && !row.grounds.contains("narrowed"));
        }
        let count =
            |test: fn(Standing) -> bool| rows.iter().filter(|row| test(row.standing)).count();
        let (found, tried) = (count(Standing::fails), count(|own| own != Standing::NotTried));
        let defects = certificate.check.iter().flat_map(|check| &check.defects);
        let source = match defects.filter(|own| !own.in_framework).count() {
            0 => "and need not mean a defect in its code",
            _ => "though the defects in its code may play a part",
        };
        let opening = match (found, tried) {
            (_, 0) => "No chain of unit tests was tried.".to_owned(),
            (0, _) => format!("None of these {tried} searches found a way to make it fail."),
            _ => format!(
                "{found} of these {tried} searches found a way to make it fail. That is how its rule behaves, {source}. Nearly every optimizer fails some, so margins compare them better."
            ),
        };
        Self { sentences: chain!([opening], limits).collect(), rows }
    }
}

/// Why finding nothing would say less than usual.
pub(super) fn limits(certificate: &Certificate) -> Vec<String> {
    let left_out = StandardPool::names().filter(|&pool| !certificate.pools.contains_key(pool));
    let left_out = left_out.map(|pool| match pool {
        "full" => "the whole suite".to_owned(),
        "extreme" => "extreme gradients".to_owned(),
        "networks" if certificate.margins.is_some() => "other shocks in training".to_owned(),
        "networks" => "shocks in training".to_owned(),
        other => format!("{other} test functions"),
    });
    let left_out = Some(left_out.format(", ").to_string()).filter(|list| !list.is_empty());
    let first =
        certificate.pools.first().map(|(_, pool)| pool).filter(|pool| pool.standing.passes());
    let narrowing = first.and_then(|pool| pool.relay.narrowing());
    let median = first.and_then(|pool| pool.relay.median_score).filter(|&own| own < BARELY_MOVES);
    chain!(
        left_out.map(|list| format!("Not searched: {list}.")),
        narrowing.map(|scope| format!("The search was narrowed to {scope}.")),
        median.map(|median| format!(
            "It barely moves on the test functions, where it scores {}.",
            brief(median)
        )),
        certificate.is_of_matrices().then(|| {
            "Most test functions give it a 1×1 matrix, so they say little about it.".to_owned()
        })
    )
    .collect()
}

fn rows(certificate: &Certificate) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add =
        |pool: &str, failure: &str, standing: Standing, grounds, anchor: Option<String>| {
            let (pool, failure) = (pool.to_owned(), failure.to_owned());
            rows.push(Row { pool, failure, standing, tone: standing.tone(), grounds, anchor });
        };
    for attack in certificate.attacks() {
        let (trains, fails_alone) =
            (attack.pool == "networks", attack.standing == Standing::FailsAlone);
        let rate = at_other_rate(&attack.optimizer, &certificate.optimizer);
        if attack.failure == Failure::Divergence && (!trains || fails_alone) {
            let standing = if fails_alone { Standing::Refuted } else { Standing::Passed };
            add(
                &attack.pool,
                "divergence alone",
                standing,
                lone_failures(attack) + &rate,
                fails_alone.then(|| "alone".to_owned()),
            );
        }
        let looping = if attack.failure.kind() == Kind::Loop { " in a loop" } else { "" };
        let harmful = if trains && attack.failure == Failure::Spike { "harmful " } else { "" };
        let standing = if fails_alone { attack.chains } else { attack.standing };
        let scope = narrowed(attack.narrowing().filter(|_| standing.passes()));
        let grounds = grounds(certificate, attack) + &rate + &scope + overflow(certificate, attack);
        let first = attack.findings.first().map(|own| &own.counterexample.chain);
        let shown = certificate
            .evidence
            .iter()
            .find(|own| Some(&own.finding.counterexample.chain) == first);
        let failure = format!("{harmful}{}{looping}", attack.failure);
        add(&attack.pool, &failure, standing, grounds, shown.map(|own| anchor(&own.file())));
    }
    if let Some((attempt, pool)) =
        certificate.stability.as_ref().zip(certificate.pools.keys().next())
    {
        let grounds = "on quadratic bowls only, by a checked proof".to_owned();
        add(pool, "instability in a loop", attempt.standing, grounds, None);
    }
    rows
}

/// A blow-up includes non-finite numbers, so two searches may find one overflow.
fn overflow(certificate: &Certificate, attack: &Attack) -> &'static str {
    let links = |attack: &Attack| Some(attack.counterexample.as_ref()?.chain.links.clone());
    let mut nonfinite = certificate.attacks().filter(|other| other.failure == Failure::Nonfinite);
    let is_repeat = attack.failure == Failure::Blowup
        && nonfinite.any(|other| other.is_refuted() && links(other) == links(attack));
    if is_repeat { "; it is the overflow that nonfinite found" } else { "" }
}

fn lone_failures(attack: &Attack) -> String {
    let elsewhere = match attack.fails_alone_elsewhere.len() {
        0 => String::new(),
        count => format!(
            " ({count} only when they start where a chain left the parameters or the schedule)"
        ),
    };
    let (failing, all) =
        (attack.lone_failures().count(), attack.tests_used + attack.fails_alone.len());
    let median =
        attack.median_score.map(|median| format!("; its median score is {}", brief(median)));
    format!(
        "a fresh optimizer diverges on {failing} of {}{elsewhere}{}",
        counted(all, "test"),
        median.unwrap_or_default()
    )
}

fn grounds(certificate: &Certificate, attack: &Attack) -> String {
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
        0 => format!("under {} of random chains fail", percent(rate.high)),
        _ if attack.is_refuted() => format!("{} of random chains fail", percent(rate.rate)),
        _ => "some random chains failed, but not on other seeds".to_owned(),
    });
    let pool =
        certificate.pools.get(&attack.pool).filter(|pool| pool.relay.failure == attack.failure);
    let odds = pool.and_then(|pool| short_rarity(pool.rarity.as_ref()?));
    let random =
        odds.filter(|_| attack.is_refuted()).map(|odds| odds + " of random chains fail").or(random);
    [Some(tried), worst, random].into_iter().flatten().join(", ")
}
