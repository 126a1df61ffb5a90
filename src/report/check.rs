//! A check in plain words, for the terminal and for a certificate's summary.

use itertools::Itertools;

use crate::adversary::Standing;
use crate::check::{Check, Defect, Habit, NOT_ASKED_FOR, Traits};
use crate::numeric::text::{counted, exact};

const MOST_CHANGES_SHOWN: usize = 5;

/// One sentence, which claims no more than was tried.
pub(crate) fn verdict(check: &Check) -> String {
    let tried = check.laws.values().filter(|standing| **standing != Standing::NotTried).count();
    let scope = format!("{} on {}", counted(tried, "law"), counted(check.scenarios, "scenario"));
    let defects = check.defects.iter().filter(|defect| !defect.in_framework).collect_vec();
    let expected = defects.iter().filter(|defect| defect.expected).count();
    let own = defects.iter().filter(|defect| defect.at_own_values).count();
    match defects.len() {
        0 if !check.defects.is_empty() => format!(
            "No defect was found on your path, by {scope}. The framework's other paths have {}.",
            check.defects.len()
        ),
        0 => format!("No defect was found in its code, by {scope}."),
        all => {
            let expected =
                if expected > 0 { format!(", {expected} expected") } else { String::new() };
            format!(
                "Its code has {} ({own} at your own values{expected}), found by {scope}.",
                counted(all, "defect")
            )
        }
    }
}

pub(crate) fn title(defect: &Defect) -> String {
    let remarks = [
        match (defect.in_framework, defect.at_own_values) {
            (true, _) => {
                Some("in the framework's own code, on a path that you did not choose; not counted")
            }
            (false, false) => Some("only at other values than yours"),
            (false, true) => None,
        },
        defect.expected.then_some("expected"),
    ];
    format!(
        "{}{}",
        defect.key,
        remarks.into_iter().flatten().map(|remark| format!(" ({remark})")).format("")
    )
}

pub(crate) fn in_full(check: &Check) -> String {
    let mut blocks = vec![check.optimizer.clone()];
    if !check.laws.is_empty() {
        blocks[0] += &format!("\n{}", verdict(check));
        blocks.extend(check.defects.iter().map(|defect| {
            let also = (!defect.also.is_empty())
                .then(|| format!("\n  The same cause: {}", defect.also.join(", ")));
            format!("{}\n  {}{}", title(defect), defect.summary, also.unwrap_or_default())
        }));
        blocks.push(laws(check));
        blocks.extend(traits(&check.traits));
    }
    if let Some(changed) = check.changed {
        let shown = check
            .changes
            .iter()
            .take(MOST_CHANGES_SHOWN)
            .map(|change| format!("\n  {change}"))
            .join("");
        let count = counted(check.changes.len(), "scenario");
        blocks.extend(match (changed, check.updated) {
            (true, _) => Some(format!("It differs from the snapshot in {count}. If that is meant, run again with --update.{shown}")),
            (false, false) => Some("It moves as in the snapshot.".to_owned()),
            (false, true) if check.changes.is_empty() => None,
            (false, true) => Some(format!("It differed from the snapshot in {count}.{shown}")),
        });
    }
    let gone = check
        .gone
        .iter()
        .map(|key| format!("No defect has the expected key {key}; remove it from --expect."));
    let last = gone.chain(check.notes.iter().cloned()).join("\n");
    blocks.into_iter().chain((!last.is_empty()).then_some(last)).join("\n\n")
}

/// Each law, what it demands in the words of its documentation, and its result.
pub(super) fn law_rows(check: &Check) -> Vec<[String; 3]> {
    let is_sound_as_given = check.defects.iter().all(|defect| !defect.at_own_values);
    let rows = check.laws.iter().map(|(law, standing)| {
        let result = match (standing, check.reasons.get(law)) {
            (Standing::Refuted, _) if is_sound_as_given => {
                "found, but not at your settings".to_owned()
            }
            (Standing::NotTried, Some(reason)) => format!("not tried, since {reason}"),
            _ => standing.plain().to_owned(),
        };
        [law.to_string(), law.definition().statement.to_owned(), result]
    });
    rows.collect()
}

fn laws(check: &Check) -> String {
    let passed = check
        .laws
        .iter()
        .filter(|(law, standing)| standing.passes() && !law.is_habit())
        .map(|(law, _)| law)
        .join(", ");
    let passed = (!passed.is_empty()).then(|| format!("Passed: {passed}."));
    let untried = check
        .reasons
        .iter()
        .filter(|(law, _)| !law.is_habit())
        .map(|(law, reason)| format!("Not tried: {law}, since {reason}."));
    let unsupported = check.unsupported.iter().map(|refusal| format!("Unsupported: {refusal}."));
    let kinds =
        [(Habit::Works, "Works with"), (Habit::NotSupported, "Raises at, and need not support")];
    let habits = kinds.into_iter().filter_map(|(kind, words)| {
        let names =
            check.habits.iter().filter(|(_, own)| **own == kind).map(|(law, _)| law).join(", ");
        (!names.is_empty()).then(|| format!("{words}: {names}."))
    });
    let slow = check.reasons.iter().filter(|(_, reason)| *reason == NOT_ASKED_FOR);
    let slow = slow.map(|(law, _)| law).join(", ");
    let slow = (!slow.is_empty()).then(|| format!("Not tried without --slow-habits: {slow}."));
    passed.into_iter().chain(habits).chain(slow).chain(untried).chain(unsupported).join("\n")
}

fn traits(traits: &Traits) -> Option<String> {
    let either = |holds: Option<bool>, yes: &str, no: &str| {
        holds.map(|holds| if holds { yes } else { no }.to_owned())
    };
    let lines = [
        traits.nearest_rule.as_ref().map(|rule| match rule.departs_at {
            None => format!("in a short run it moves as the built-in {}", rule.name),
            Some(step) => format!(
                "it is nearest to the built-in {}, and departs from it at step {step}",
                rule.name
            ),
        }),
        traits.scale_range.map(|range| {
            format!(
                "its step keeps its size for gradients from {} to {}",
                exact(range.low),
                exact(range.high)
            )
        }),
        traits
            .first_step_over_rate
            .map(|ratio| format!("its first step is {} times the rate", exact(ratio))),
        either(
            traits.decoupled_decay,
            "its weight decay is decoupled",
            "its weight decay is coupled to the gradient",
        ),
        either(
            traits.independent_tensors,
            "tensors move independently",
            "tensors affect each other",
        ),
        either(
            traits.commutes_with_transposing,
            "transposing a matrix transposes its moves",
            "a transposed matrix moves otherwise",
        ),
        either(
            traits.commutes_with_flattening,
            "a kernel moves as its flattened matrix",
            "a kernel moves otherwise than its flattened matrix",
        ),
        traits.random.then(|| "it draws random numbers".to_owned()),
    ];
    let lines = lines.into_iter().flatten().map(|line| format!("\n  {line}")).join("");
    (!lines.is_empty()).then(|| format!("Traits, measured and not judged:{lines}"))
}
