//! Results of searches in plain words, for the terminal, Markdown and the pages alike.

use itertools::Itertools;

use super::standing::narrowed;
use crate::adversary::{Attack, Finding, Frontier, SEEDS_AT_THE_TOP, SafeRange, Standing};
use crate::certificate::Gate;
use crate::chain::{Chain, Criterion, Kind, Losses, RelayCriterion, Replay, StandardPool};
use crate::numeric::Rate;
pub(crate) use crate::numeric::text::percent;
use crate::numeric::text::{brief, brief_score, counted, exact};

pub(super) const NOT_TRIED: &str = "too few tests are left in the pool to form a chain";

/// The first few names, and how many more there are.
pub(crate) fn some_of(tests: &[impl std::fmt::Display]) -> String {
    const SHOWN: usize = 3;
    let more = if tests.len() > SHOWN {
        format!(" and {} more", tests.len() - SHOWN)
    } else {
        String::new()
    };
    format!("{}{more}", tests.iter().take(SHOWN).format("; "))
}

pub(super) fn at_lr(rate: Option<f64>) -> String {
    rate.map(|rate| format!(" at lr={}", exact(rate))).unwrap_or_default()
}

/// As " at lr=0.01", if the setup that something was measured on has another rate than `own`.
pub(super) fn at_other_rate(measured: &str, own: &str) -> String {
    let rate = |name: &str| {
        let mut values = name.split([':', ',']);
        values.find(|value| value.starts_with("lr=")).map(|value| format!(" at {value}"))
    };
    rate(measured).filter(|rate_there| Some(rate_there) != rate(own).as_ref()).unwrap_or_default()
}

/// The worst score, unless the failure has nothing to do with scores.
pub(super) fn telling_score(attack: &Attack) -> Option<f64> {
    let has_scores = StandardPool::named(&attack.pool)
        .ok()
        .is_none_or(|pool| pool.rules.has_scores || pool.rules.trains);
    attack.worst_score.filter(|_| match attack.failure.criterion() {
        Criterion::Relay(RelayCriterion::Finiteness) => false,
        Criterion::Relay(RelayCriterion::Score { .. }) => has_scores,
        Criterion::Relay(RelayCriterion::StepRatio { .. })
        | Criterion::Loop(_)
        | Criterion::Course(_) => true,
    })
}

/// What was searched, which bounds what an `unrefuted` means.
pub(crate) fn search(attack: &Attack) -> String {
    let chains = counted(attack.scope.chains, "chain");
    let worst = telling_score(attack)
        .map(|score| format!("; the worst {} was {}", attack.failure.measure(), brief(score)))
        .unwrap_or_default();
    match attack.chains {
        Standing::NotTried => format!("Chains were not tried: {NOT_TRIED}."),
        Standing::Proved => format!(
            "No chain of any length fails, by a checked proof. A search of {chains} agrees{worst}."
        ),
        _ if attack.exhaustive => format!(
            "All {chains} of {} links were tried{worst}. Longer ones were not.",
            attack.scope.links
        ),
        Standing::Refuted | Standing::FailsAlone => format!(
            "The first failure came after {} of {chains} tried{worst}.",
            indicatif::HumanCount(attack.evaluations as u64)
        ),
        Standing::Passed => format!(
            "{chains} of up to {} links were tried{worst}. One that fails may still exist.",
            attack.scope.links
        ),
    }
}

pub(crate) fn random_failures(rate: &Rate) -> String {
    let chains = counted(rate.trials as usize, "random chain");
    match rate.count {
        0 => {
            format!("None of {chains} failed, so under {} do (95% confidence).", percent(rate.high))
        }
        _ => format!(
            "{} of {chains} failed (95% interval {} to {}).",
            percent(rate.rate),
            percent(rate.low),
            percent(rate.high)
        ),
    }
}

pub(super) fn losses(Losses { untrained, chain, control, did_harm }: Losses) -> String {
    format!(
        "Its held-out loss ends at {}, and a fresh optimizer's at {} (untrained: {}){}.",
        brief(chain),
        brief(control),
        brief(untrained),
        if did_harm { "" } else { ", so no lasting harm was done" }
    )
}

/// What a finding costs, and whether it heals.
pub(crate) fn severity(finding: &Finding) -> String {
    let cost = finding
        .loss_cost
        .filter(|cost| cost.is_finite())
        .map(|cost| format!("It costs {} in loss.", brief(cost)));
    let recovery = finding.recovery_tried_for.map(|tried| match finding.steps_to_recover {
        Some(steps) => format!("It heals within {}.", counted(steps, "step")),
        None => format!("It has not healed after {}.", counted(tried, "step")),
    });
    let noise = finding.confirmation.map(|confirmation| {
        let (chain, control) = (confirmation.chain, confirmation.control);
        format!(
            "On {} unseen seeds it fails {} times, and the control {}.",
            chain.trials, chain.count, control.count
        )
    });
    let gradient =
        format!("The largest gradient that it met was {}.", brief(finding.largest_gradient));
    [finding.losses.map(losses).or(cost), recovery, noise, Some(gradient)]
        .into_iter()
        .flatten()
        .join(" ")
}

/// Which changes mend a finding on a network.
pub(crate) fn repairs(finding: &Finding) -> String {
    let list = |mends: bool, title: &str| {
        let changes = finding.repairs.iter().filter(|repair| repair.mends == mends);
        let changes = changes.map(|repair| &repair.change).join("; ");
        (!changes.is_empty()).then(|| format!("{title}: {changes}."))
    };
    [list(true, "Mended by"), list(false, "Not mended by")].into_iter().flatten().join(" ")
}

pub(super) fn links(chain: &Chain) -> String {
    let line = |(link, number): (&crate::chain::Link, usize)| {
        let role = match chain.failure.kind() {
            Kind::Loop => "in turn",
            Kind::Relay if number == chain.links.len() => "judged",
            Kind::Relay | Kind::Course if number == 1 => "first",
            Kind::Relay | Kind::Course => "then",
        };
        let checkpoint = if link.checkpoint { ", after a save and load" } else { "" };
        format!("  {role:<7} {:>11} of {}{checkpoint}", counted(link.steps, "step"), link.name())
    };
    chain.links.iter().zip(1..).map(line).join("\n")
}

pub(crate) fn attack(attack: &Attack) -> String {
    let verdict = attack.standing.plain();
    let scope = narrowed(attack.narrowing().filter(|_| attack.standing.passes()));
    let mut lines = vec![
        format!(
            "{}, {} on the {} pool{scope}: {verdict}",
            attack.optimizer, attack.failure, attack.pool
        ),
        search(attack),
    ];
    lines.extend(attack.random_failures.map(|rate| match rate.count > 0 && !attack.is_refuted() {
        true => {
            format!("{} Other seeds confirmed none that was run again.", random_failures(&rate))
        }
        false => random_failures(&rate),
    }));
    let median = attack
        .median_score
        .map(|score| format!(" Its median score when fresh is {}.", brief(score)));
    lines.push(match StandardPool::named(&attack.pool).is_ok_and(|pool| pool.rules.trains) {
        true => format!(
            "The search used {} of training.{}",
            counted(attack.tests_used, "phase"),
            median.unwrap_or_default()
        ),
        false => format!(
            "The search used {}, each also mirrored.{}",
            counted(attack.tests_used, "test"),
            median.unwrap_or_default()
        ),
    });
    if !attack.fails_alone.is_empty() {
        lines.push(format!(
            "Left out, since they fail without any chain: {}.",
            some_of(&attack.fails_alone)
        ));
    }
    if !attack.fails_alone_elsewhere.is_empty() {
        lines.push(format!(
            "Failing alone from where a chain left the parameters or the schedule: {}.",
            some_of(&attack.fails_alone_elsewhere)
        ));
    }
    for finding in &attack.findings {
        lines.push(format!(
            "\nFinding: {}\n{}",
            finding.mechanism,
            links(&finding.counterexample.chain)
        ));
        lines.push(format!("{} {}", finding.explanation, severity(finding)).trim_end().to_owned());
        lines.extend((!finding.repairs.is_empty()).then(|| repairs(finding)));
        lines.extend(finding.raised.clone());
    }
    lines.join("\n")
}

pub(crate) fn replay(optimizer: &str, chain: &Chain, replay: &Replay) -> String {
    let is_course = chain.failure.kind() == Kind::Course;
    let outcome = match (replay.failed, replay.control_failed) {
        (true, false) => format!("fails: it {}", chain.failure.wording(chain.rules())),
        (true, true) if is_course => "does not train, even undisturbed".to_owned(),
        (true, true) => {
            "fails, but a fresh optimizer does too, so the chain is not to blame".to_owned()
        }
        (false, _) => format!("passes: no {}", chain.failure),
    };
    let control =
        replay.control_score.map(|score| format!(", control {}", brief(score))).unwrap_or_default();
    let early = (replay.links_run < chain.links.len())
        .then(|| format!("\nLink {} blew up and ended the chain.", replay.links_run));
    let raised = replay.raised.as_ref().map(|error| format!("\n{error}"));
    let losses = if is_course { super::margins::losses } else { losses };
    let losses = replay.losses.map(|own| format!("\n{}", losses(own)));
    let ending = [losses, early, raised].into_iter().flatten().join("");
    format!(
        "{}\n{optimizer} {outcome} ({} {}{control}).{ending}",
        links(chain),
        chain.failure.measure(),
        brief_score(replay.score)
    )
}

fn safe_range(key: &str, range: &SafeRange) -> String {
    let best = range
        .median_score
        .map(|score| format!(", best score {} at {}", brief(score), exact(range.best)))
        .unwrap_or_default();
    match range.from == range.to {
        true => format!("{key} {}{best}", exact(range.to)),
        false => format!("{key} {} to {}{best}", exact(range.from), exact(range.to)),
    }
}

/// What the top of each safe range survived.
fn range_scope(frontier: &Frontier) -> String {
    format!(
        "at the top, no {} was found on any of {SEEDS_AT_THE_TOP} seeds, each in {} of up to {} links on the {} pool{}",
        frontier.failure,
        counted(frontier.scope.chains, "chain"),
        frontier.scope.links,
        frontier.pool,
        narrowed(frontier.narrowing())
    )
}

pub(crate) fn frontier(frontier: &Frontier) -> String {
    if frontier.points.iter().all(|point| point.standing == Standing::NotTried) {
        return format!("Not tried at any value: {NOT_TRIED}.");
    }
    let value = |value: Option<f64>| value.map_or("none".to_owned(), exact);
    let ranges = frontier
        .safe_ranges
        .iter()
        .map(|range| {
            format!(
                "\nNone found at {}; {}.",
                safe_range(&frontier.key, range),
                range_scope(frontier)
            )
        })
        .join("");
    format!(
        "Largest {} that passes alone: {}. Largest that also survives the search for {} on the {} pool: {}.{ranges}",
        frontier.key,
        value(frontier.alone),
        frontier.failure,
        frontier.pool,
        value(frontier.chained)
    )
}

pub(crate) fn gate(gate: &Gate) -> String {
    let lines = gate.faults.iter().chain(&gate.remarks).map(|line| format!("  {line}\n")).join("");
    format!("The gate {}.\n{lines}", if gate.passed { "passed" } else { "failed" })
}
