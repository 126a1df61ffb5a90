//! A certificate's one-sentence answer, which is about its first pool.

use super::attractors::short_rarity;
use super::certificate::{counterexample_file, worst_name};
use super::prose::{percent, telling_score};
use super::standing::narrowed;
use crate::adversary::{Attack, Counterexample, Standing};
use crate::certificate::{Certificate, PoolVerdict};
use crate::numeric::text::{brief, counted};
use crate::score::Colour;

/// Below this median score, passing says little.
const BARELY_MOVES: f64 = 0.1;
/// A chain that scores above this, and heals, does slight harm.
const SLIGHT_HARM: f64 = -1.0;

pub(crate) struct Headline {
    pub tone: Colour,
    pub text: String,
    /// The file of the chain that the text describes, within the report's folder.
    pub file: Option<String>,
}

impl Headline {
    pub fn of(certificate: &Certificate) -> Self {
        let headline = Self::of_first_pool(certificate);
        let first = certificate.pools.keys().next().map(String::as_str);
        let is_on_unit_tests = !certificate.partial && first.is_some_and(|pool| pool != "networks");
        if !(certificate.is_of_matrices() && is_on_unit_tests) {
            return headline;
        }
        let caveat = "It works on whole matrices, and most unit tests give it one of 1×1, so they say little about it.";
        Self { tone: Colour::Yellow, text: format!("{caveat} {}", headline.text), ..headline }
    }

    fn of_first_pool(certificate: &Certificate) -> Self {
        let plain = |tone, text| Self { tone, text, file: None };
        if certificate.partial {
            let missing = match &certificate.unfinished[..] {
                [] => "plots".to_owned(),
                stages => stages.join(", "),
            };
            return plain(
                Colour::Yellow,
                format!(
                    "Partial: it was interrupted, so there is no verdict. Not finished: {missing}."
                ),
            );
        }
        let Some((name, pool)) = certificate.pools.first() else {
            return plain(
                Colour::Yellow,
                "No pool was attacked, so there is no verdict.".to_owned(),
            );
        };
        let (relay, scope) = (&pool.relay, narrowed(pool.relay.narrowing()));
        let (tone, claim) = match pool.standing {
            Standing::FailsAlone => {
                return plain(
                    Colour::Red,
                    format!("Not safe: on the {name} pool, {}.", lone_failures(relay)),
                );
            }
            Standing::Refuted => return Self::of_worst_chain(certificate, pool),
            Standing::Proved => (
                Colour::Blue,
                format!(
                    "Proved safe on the {name} pool{scope}: no chain of any length makes it diverge."
                ),
            ),
            Standing::Passed => (
                Colour::Green,
                format!(
                    "No {} was found, alone or in {}, on the {name} pool{scope}. That is evidence, not proof.",
                    relay.failure,
                    counted(relay.scope.chains, "chain")
                ),
            ),
            Standing::NotTried => (
                Colour::Yellow,
                format!("Not tried: too few tests are left in the {name} pool to form a chain."),
            ),
        };
        match pool.relay.median_score.filter(|&median| median < BARELY_MOVES) {
            Some(median) => plain(
                Colour::Yellow,
                format!(
                    "{claim} But it barely moves: its median score there is {}.",
                    brief(median)
                ),
            ),
            None => plain(tone, claim),
        }
    }

    /// Length, score and healing are all those of one chain.
    fn of_worst_chain(certificate: &Certificate, pool: &PoolVerdict) -> Self {
        let relay = &pool.relay;
        let shrunk = relay.findings.iter().filter_map(|finding| {
            let is_same = |evidence: &&crate::certificate::Evidence| {
                evidence.finding.counterexample == finding.counterexample
            };
            let name = certificate.evidence.iter().find(is_same)?.name.clone();
            Some((&finding.counterexample, finding.steps_to_recover, name))
        });
        let as_found = relay.worst.as_ref().zip(worst_name(relay));
        let as_found = as_found.map(|(found, name)| (found, relay.worst_steps_to_recover, name));
        let margin = |found: &Counterexample| relay.failure.margin(found.score.unwrap_or(f64::NAN));
        let worst = shrunk.chain(as_found).min_by(|a, b| margin(a.0).total_cmp(&margin(b.0)));
        let Some((found, healing, name)) = worst else {
            let text = format!("Breakable: a chain from the {} pool makes it fail.", relay.pool);
            return Self { tone: Colour::Red, text, file: None };
        };
        let score = telling_score(relay).and(found.score);
        let measured = score.map_or(String::new(), |score| {
            format!(" ({} {})", relay.failure.measure(), brief(score))
        });
        let (tone, harm) = match healing.filter(|_| score > Some(SLIGHT_HARM)) {
            Some(steps) => (
                Colour::Orange,
                format!("slight{measured} and heals within {}", counted(steps, "step")),
            ),
            None => (Colour::Red, format!("serious{measured}")),
        };
        let text = format!(
            "Breakable: in a chain of {} from the {} pool it {}. The harm is {harm}.{}",
            counted(found.chain.links.len(), "test"),
            relay.pool,
            relay.failure.wording(found.chain.rules()),
            odds(pool).map_or(String::new(), |odds| format!(" It fails in {odds} random chains.")),
        );
        Self { tone, text, file: Some(counterexample_file(&name)) }
    }
}

fn odds(pool: &PoolVerdict) -> Option<String> {
    let counted = pool.relay.random_failures.map(|rate| match rate.count {
        0 => format!("under {} of", percent(rate.high)),
        _ => format!("{} of", percent(rate.rate)),
    });
    pool.rarity.as_ref().and_then(short_rarity).or(counted)
}

/// The one count of the tests that diverge alone, for the headline and the table alike.
pub(super) fn lone_failures(attack: &Attack) -> String {
    let elsewhere = match attack.fails_alone_elsewhere.len() {
        0 => String::new(),
        count => format!(
            " ({count} only when they start where a chain left the parameters or the schedule)"
        ),
    };
    let (failing, all) =
        (attack.lone_failures().count(), attack.tests_used + attack.fails_alone.len());
    format!("a fresh optimizer diverges on {failing} of {}{elsewhere}", counted(all, "test"))
}
