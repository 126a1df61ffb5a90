//! The optimizer that the subject should follow, and how it is given the subject's scenarios.

use super::harness::Harness;
use super::scenario::{Pattern, Scenario};
use super::values::Role;
use crate::optimizer::{Event, Interface, KeywordKind, Options, Setting, Setup};

/// The optimizer that `like` names, and those of its values that stay as they are.
pub(crate) struct Reference {
    pub setup: Setup,
    pub pinned: Vec<String>,
}

pub(super) struct Like<'a> {
    pub harness: Harness<'a>,
    /// The values that it shares with the subject, by the subject's name and by its own.
    pub shared: Vec<(String, String)>,
    pub pinned: Vec<String>,
}

/// optax's names for torch's values.
fn usual_name(name: &str) -> &str {
    match name {
        "b1" => "beta1",
        "b2" => "beta2",
        other => other,
    }
}

impl<'a> Like<'a> {
    /// The values in `pinned` stay as the reference has them. The subject's own replace the others.
    pub fn new(own: &Interface, harness: Harness<'a>, pinned: &[String]) -> Self {
        let is_pinned = |name: &str| {
            pinned.iter().any(|pin| {
                usual_name(pin) == name
                    || name.starts_with(pin.trim_end_matches('s')) && pin.ends_with('s')
            })
        };
        let shared = own
            .keywords()
            .filter(|option| !matches!(option.role(), Role::Path | Role::Mode | Role::Storage));
        let shared = shared.filter_map(|option| {
            let name = usual_name(&option.name);
            let other =
                harness.interface.keywords().find(|other| usual_name(&other.name) == name)?;
            (!is_pinned(name)).then(|| (option.name.clone(), other.name.clone()))
        });
        Self { shared: shared.collect(), harness, pinned: pinned.to_vec() }
    }

    /// The scenario as the reference must be given it. None if it has what only the subject takes.
    pub fn twin(&self, own: &Interface, scenario: &Scenario) -> Option<Scenario> {
        let (theirs, mut values) = (&self.harness.interface, Options::new());
        for (name, other) in &self.shared {
            let (given, other) = (scenario.values.get(name).copied(), theirs.option(other)?);
            let Some(value) = given.or(own.option(name)?.value) else { continue };
            let value = match other.kind {
                KeywordKind::Choice => value,
                KeywordKind::Switch => Setting::Switch(value.number() != 0.0),
                KeywordKind::Count if value.number().fract() == 0.0 => {
                    Setting::Count(value.number() as i64)
                }
                KeywordKind::Count | KeywordKind::Number => Setting::Number(value.number()),
            };
            if other.number() != value.number() && other.value != Some(value) {
                values.insert(other.name.clone(), value);
            }
        }
        let is_shared = |name: &String| self.shared.iter().any(|(own, _)| own == name);
        let can = theirs.can;
        let fits = scenario.values.keys().all(is_shared)
            && (can.absent
                || scenario.gradients().all(|gradient| gradient.pattern != Pattern::Absent))
            && (can.groups || scenario.groups.is_empty())
            && scenario.events().all(|event| match event {
                Event::Checkpoint => can.checkpoint,
                Event::Set { name, .. } => {
                    can.set && !theirs.scheduled && theirs.option(name).is_some()
                }
                Event::AddGroup => can.add_group,
                Event::ScaleRate { .. } => false,
            });
        fits.then(|| Scenario { values, ..scenario.clone() })
    }
}
