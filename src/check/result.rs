//! One check from start to finish, and what it finds.

use std::path::PathBuf;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;
use wildmatch::WildMatch;

use super::causes::one_for_each;
use super::defect::Defect;
use super::examination::Examination;
use super::fixed::Scenarios;
use super::harness::Harness;
use super::law::{Habit, Law};
use super::reference::Reference;
use super::search;
use super::snapshot::{Differences, Snapshot};
use super::subject::{Subject, first_steps};
use super::traits::Traits;
use crate::adversary::Standing;
use crate::error::ensure;
use crate::optimizer::Setup;
use crate::score::Gauntlet;
use crate::{Result, files, json, limits};

/// What to check beyond the laws that hold of every optimizer.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// An optimizer that it should follow, at its own values wherever they share one.
    pub like: Option<Setup>,
    /// Traits that it should have, and habits that it should work with.
    pub claims: Vec<Law>,
    /// Whether to try the habits `sharding` and `compiling`, though they are not claimed.
    pub slow_habits: bool,
    /// The keys of defects that are accepted, with `*` as a wildcard.
    pub expect: Vec<String>,
    /// How many scenarios to draw after the fixed ones. By default 16, or 8 for a slow optimizer.
    pub budget: Option<usize>,
    /// A file of its moves, to compare with.
    pub snapshot: Option<PathBuf>,
    /// Whether to write that file instead.
    pub update: bool,
    /// Whether to leave out the laws.
    pub(crate) snapshot_only: bool,
}

/// Whether an optimizer's code is right.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Check {
    /// The setup's name.
    pub optimizer: String,
    /// What else the results depend on, such as the number format.
    pub facts: IndexMap<String, String>,
    /// Whether every defect was expected or the framework's, every claim was tried, and nothing has changed since the snapshot.
    pub passed: bool,
    /// One for each cause. Silent wrong moves come first, and crashes on empty tensors last.
    pub defects: Vec<Defect>,
    /// Each law's standing.
    pub laws: IndexMap<Law, Standing>,
    /// Why a law was not tried.
    pub reasons: IndexMap<Law, String>,
    /// What it works with.
    pub habits: IndexMap<Law, Habit>,
    /// What it refuses on purpose.
    pub unsupported: Vec<String>,
    /// What was measured and not judged.
    pub traits: Traits,
    /// The keys in `expect` that no defect has.
    pub gone: Vec<String>,
    /// Whether it differs from the snapshot. None if it was compared with none.
    pub changed: Option<bool>,
    /// Each scenario that differs, or did before `update`, with its first step that does.
    pub changes: Vec<String>,
    /// Whether the snapshot was written, so that `changes` were meant.
    #[serde(skip)]
    pub(crate) updated: bool,
    /// What was left out, and the like.
    pub notes: Vec<String>,
    /// How many scenarios were run.
    pub scenarios: usize,
    /// How many steps they had in all.
    pub steps: usize,
}

impl Gauntlet {
    /// Puts the laws of right code to an optimizer, on scenarios of a model's tensors.
    pub fn check(&self, setup: &Setup, options: &CheckOptions) -> Result<Check> {
        let like = options.like.clone().map(|setup| Reference { setup, pinned: Vec::new() });
        self.check_beside(setup, like.as_ref(), options)
    }

    pub(crate) fn check_beside(
        &self,
        setup: &Setup,
        like: Option<&Reference>,
        options: &CheckOptions,
    ) -> Result<Check> {
        limits::SCENARIOS.check(options.budget.unwrap_or(0))?;
        ensure!(
            options.snapshot.is_some() || !options.update,
            "--update needs a file, given with --snapshot"
        );
        let stored = options
            .snapshot
            .as_deref()
            .map(|path| Snapshot::open(path, options.update))
            .transpose()?
            .flatten();
        let subject = Subject::new(Harness::new(self, setup)?)?.following(like)?;
        let interface = subject.interface();
        let mut check = Check {
            optimizer: interface.name.clone(),
            facts: interface.facts.clone(),
            ..Check::default()
        };
        if !options.snapshot_only {
            check.examine(&subject, options)?;
        }
        let differences = stored.as_ref().map(|stored| stored.compare(&subject)).transpose()?;
        let Differences { changes, notes, lacking } = differences.unwrap_or_default();
        check.notes.extend(notes);
        match &options.snapshot {
            Some(path) if options.update => {
                files::write(path, json::to_text(&Snapshot::take(&subject, stored.as_ref())?))?;
                (check.changed, check.updated) = (Some(false), true);
                let added = lacking.map(|added| format!(", and added {added}")).unwrap_or_default();
                check.notes.push(format!("Wrote the snapshot {}{added}.", path.display()));
            }
            Some(_) => {
                check.changed = Some(!changes.is_empty());
                let advise = |lacking| format!("The snapshot lacks {lacking}; --update adds them.");
                check.notes.extend(lacking.map(advise));
            }
            None => {}
        }
        check.changes = changes;
        let named = options.claims.iter().chain(like.map(|_| &Law::Like));
        let untried = named.filter(|law| check.reasons.contains_key(*law)).join(", ");
        if !untried.is_empty() {
            check
                .notes
                .push(format!("It fails, since what you named could not be tried: {untried}."));
        }
        check.passed = untried.is_empty()
            && !check.defects.iter().any(Defect::fails_check)
            && check.changed != Some(true);
        (check.scenarios, check.steps) = subject.harness.work.get();
        Ok(check)
    }
}

impl Check {
    fn examine(&mut self, subject: &Subject, options: &CheckOptions) -> Result<()> {
        let (interface, mut examination) =
            (subject.interface(), Examination::new(subject, options));
        examination.examine_shapes()?;
        let mut scenarios = Scenarios::default();
        if !subject.shapes.is_empty() {
            scenarios = Scenarios::fixed(subject);
            // What breaks down is found first, since the search and the other laws steer round it.
            examination.examine(Law::Runs, &scenarios)?;
            let budget = options.budget.unwrap_or(if interface.is_heavy() || interface.compiles {
                8
            } else {
                16
            });
            let searched = search::draw(subject, &scenarios.broad, budget)?;
            scenarios.broad.extend(searched);
        }
        let thinned = scenarios.thinned(if interface.is_very_heavy() {
            6
        } else if interface.is_heavy() {
            3
        } else {
            1
        });
        let laws = Law::VARIANTS
            .iter()
            .copied()
            .filter(|law| !law.is_trait() || options.claims.contains(law))
            .collect_vec();
        for (done, &law) in laws.iter().enumerate() {
            subject.harness.gauntlet.report(&format!("Checking the law `{law}`"), done, laws.len());
            examination.examine(law, if law == Law::Runs { &scenarios } else { &thinned })?;
        }
        (self.laws, self.reasons) = examination.standings();
        self.habits = examination.habits();
        (self.defects, self.unsupported) =
            (one_for_each(examination.defects), examination.unsupported);
        for key in &options.expect {
            let pattern = WildMatch::new_case_insensitive(key.trim());
            let matching = self
                .defects
                .iter_mut()
                .filter(|defect| defect.keys().any(|key| pattern.matches(key)));
            if matching.map(|defect| defect.expected = true).count() == 0 {
                self.gone.push(key.clone());
            }
        }
        self.traits = Traits::of(subject)?;
        self.notes.extend(notes(subject)?);
        Ok(())
    }

    /// A sentence on what it refuses, to stand wherever a pass does.
    pub(crate) fn refusals(&self) -> Option<String> {
        let refused = self.unsupported.iter().filter_map(|each| each.split(": ").next());
        let refused = refused.unique().join("; ");
        (!refused.is_empty()).then(|| format!("Not checked, since it refuses them: {refused}."))
    }

    pub(crate) fn defect_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let defects = self.defects.iter();
        defects.map(|defect| (defect.file_name(), json::to_text(&defect.counterexample).into()))
    }

    pub(crate) fn files(&self) -> Vec<(String, Vec<u8>)> {
        self.defect_files().chain([("check.json".to_owned(), json::to_text(self).into())]).collect()
    }
}

fn notes(subject: &Subject) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if !subject.shapes.is_empty() {
        let all = first_steps(&subject.shapes);
        let is_built = subject.run(&all)?.steps() > 0;
        let stepped = if is_built { subject.harness.stepped_groups(&all)? } else { Vec::new() };
        let idle =
            stepped.iter().positions(|is_stepped| !is_stepped).map(|group| group + 1).join(" and ");
        let switches = super::laws::options::without_effect(subject)?.join(", ");
        if !switches.is_empty() {
            notes.push(format!(
                "Switches that changed nothing in a short run, and are not judged: {switches}."
            ));
        }
        if !idle.is_empty() {
            notes.push(format!(
                "Never stepped, since no tensor was put there: group {idle} of {}.",
                stepped.len()
            ));
        }
    }
    if subject.interface().is_heavy() {
        let also = if subject.interface().is_very_heavy() {
            ", and no long runs or large tensors"
        } else {
            ""
        };
        notes.push(format!("Its steps are costly, so it got fewer scenarios{also}."));
    }
    if !subject.is_reproducible {
        notes.push("Two runs under one seed differ, so only differences well beyond their spread can be seen.".to_owned());
    }
    if subject.interface().keywords().next().is_none() {
        notes.push(
            "It takes no values, so none was varied. Give its class, or a function with keywords."
                .to_owned(),
        );
    }
    Ok(notes)
}
