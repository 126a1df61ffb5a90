//! The optimizer under test, with what the first scenarios have shown of it.

use std::rc::Rc;

use itertools::Itertools;

use super::features::{LARGE_SHAPES, SHAPES, shape_class};
use super::harness::{Harness, Run};
use super::reference::{Like, Reference};
use super::scenario::{Pattern, Scenario};
use crate::Result;
use crate::optimizer::{Interface, Options, Practice};

/// The sizes between which gradients are ordinary. Noise spreads two decades below its scale.
const TINY: f64 = 1e-8;
const LARGE: f64 = 1e6;
pub(super) const FIRST_STEPS: usize = 3;

pub(super) struct Subject<'a> {
    pub harness: Harness<'a>,
    /// What the law `like` compares it with.
    pub reference: Option<Like<'a>>,
    /// The shapes that it steps, the small ones first.
    pub shapes: Vec<&'static [usize]>,
    /// The parts of its state that are infinite by design, such as the best loss so far.
    pub sentinels: Vec<String>,
    /// Whether its moves depend on the global random generators.
    pub is_random: bool,
    /// Whether they are the same whenever those are seeded alike.
    pub is_reproducible: bool,
}

/// A few steps on these shapes.
pub(super) fn first_steps(shapes: &[&[usize]]) -> Scenario {
    Scenario::on(shapes).then(FIRST_STEPS, Pattern::Noise)
}

impl Interface {
    /// The shapes that it is tried on.
    pub(super) fn shapes(&self) -> Vec<&'static [usize]> {
        SHAPES
            .into_iter()
            .chain(
                LARGE_SHAPES.into_iter().filter(|_| !self.joins_tensors && !self.is_very_heavy()),
            )
            .collect()
    }
}

impl<'a> Subject<'a> {
    pub fn new(harness: Harness<'a>) -> Result<Self> {
        let shapes = steppable_shapes(&harness)?;
        Self::on_shapes(harness, shapes, None)
    }

    /// Finds whether it draws random numbers, and which parts are sentinels: on the tensors of
    /// `scenario` if one is given.
    pub fn on_shapes(
        harness: Harness<'a>,
        shapes: Vec<&'static [usize]>,
        scenario: Option<&Scenario>,
    ) -> Result<Self> {
        let mut subject = Self {
            harness,
            reference: None,
            shapes,
            sentinels: Vec::new(),
            is_random: false,
            is_reproducible: true,
        };
        let core = subject.core();
        let shapes = scenario.map_or(core, |scenario| {
            scenario.tensors.iter().map(|tensor| &tensor.shape[..]).collect()
        });
        let first = subject.run(&first_steps(&shapes))?;
        if first.is_complete() {
            let plain = Scenario::on(&shapes).then(TOUR_OPENING, Pattern::Noise);
            // Naming its own format changes nothing, but makes the harness run the scenario again.
            let again = Scenario { dtype: Some(subject.interface().dtype), ..plain.clone() };
            let runs = subject.harness.run_all([
                &plain,
                &again,
                &Scenario { seed: 1, ..plain.clone() },
            ])?;
            subject.is_reproducible = runs[0].has_the_path_of(&runs[1]);
            subject.is_random = !runs[0].has_the_path_of(&runs[2]);
            let infinite = first.ending.state.iter().filter(|(_, sum)| !sum.is_finite());
            subject.sentinels = infinite.map(|(name, _)| name.clone()).collect();
        }
        Ok(subject)
    }

    pub fn following(mut self, reference: Option<&Reference>) -> Result<Self> {
        if let Some(Reference { setup, pinned }) = reference {
            let harness = Harness::new(self.harness.gauntlet, setup)?;
            self.reference = Some(Like::new(self.interface(), harness, pinned));
        }
        Ok(self)
    }

    pub fn interface(&self) -> &Interface {
        &self.harness.interface
    }

    pub fn run(&self, scenario: &Scenario) -> Result<Rc<Run>> {
        self.harness.run(scenario)
    }

    pub fn epsilon(&self) -> f64 {
        self.interface().dtype.epsilon()
    }

    /// Whether it steps a tensor of this class of shapes.
    pub fn takes(&self, class: &str) -> bool {
        self.shapes.iter().any(|shape| shape_class(shape) == class)
    }

    /// The shape that shrinking tends towards.
    pub fn plain(&self) -> &'static [usize] {
        self.shapes.first().copied().unwrap_or(SHAPES[0])
    }

    /// A few unlike shapes, for scenarios that are many or long.
    pub fn core(&self) -> Vec<&'static [usize]> {
        let count = if self.interface().is_heavy() { 2 } else { 3 };
        let filled = self.small().into_iter().filter(|shape| !shape.contains(&0));
        filled.pad_using(count, |_| self.plain()).take(count).collect()
    }

    pub fn small(&self) -> Vec<&'static [usize]> {
        let small = self.shapes.iter().copied().filter(|shape| SHAPES.contains(shape));
        small.pad_using(2, |_| self.plain()).collect()
    }

    pub fn large(&self) -> Vec<&'static [usize]> {
        self.shapes.iter().copied().filter(|shape| LARGE_SHAPES.contains(shape)).collect()
    }

    /// Noise on these small shapes and, if it takes large tensors, on this one, which rules that
    /// factor or quantize treat in another way.
    pub fn small_and_large(&self, small: &[&[usize]], large: &[usize]) -> Vec<Scenario> {
        let large = (!self.large().is_empty())
            .then(|| Scenario::on(&[large]).then(FIRST_STEPS, Pattern::Noise));
        [Scenario::on(small).then(TOUR_OPENING, Pattern::Noise)].into_iter().chain(large).collect()
    }

    /// The largest and the smallest scale of ordinary gradients that its format holds.
    pub fn scales(&self) -> (f64, f64) {
        if self.interface().dtype.largest() < LARGE { (1e4, 1e-3) } else { (LARGE, TINY) }
    }

    /// A short run whose gradients grow, vanish and shrink, on which most options show.
    pub fn tour(&self, shapes: Vec<&[usize]>) -> Scenario {
        Scenario::on(&shapes)
            .then(TOUR_OPENING, Pattern::Noise)
            .then(2, Pattern::Noise.times(30.0))
            .then(2, Pattern::Zero)
            .then(4, Pattern::Noise.times(0.01))
    }

    /// The scenario with this practice, if that applies to it.
    pub fn with(&self, practice: Practice, scenario: &Scenario) -> Option<Scenario> {
        let applies = self.interface().practices.contains(&practice);
        applies.then(|| Scenario { practice: Some(practice), ..scenario.clone() })
    }

    /// Whether it is tried in bfloat16 too, which its own format is not as coarse as.
    pub fn is_tried_narrow(&self) -> bool {
        self.interface().can.formats && self.epsilon() <= f32::EPSILON.into()
    }

    /// Whether it gets through its first steps with these values.
    pub fn accepts(&self, values: &Options) -> Result<bool> {
        Ok(self.run(&first_steps(&self.core()).with_values(values))?.is_complete())
    }
}

/// Long enough for a periodic update, such as Lookahead's, to come once.
pub(super) const TOUR_OPENING: usize = 8;

/// Those on which it takes its first steps. If it fails on every one, those that it gets furthest on.
fn steppable_shapes(harness: &Harness) -> Result<Vec<&'static [usize]>> {
    let shapes = harness.interface.shapes();
    if harness.run(&first_steps(&shapes))?.is_complete() {
        return Ok(shapes);
    }
    let (empty, filled): (Vec<_>, Vec<_>) =
        shapes.iter().copied().partition(|shape| shape.contains(&0));
    let runs = harness.run_all(&filled.iter().map(|shape| first_steps(&[shape])).collect_vec())?;
    let furthest = runs.iter().map(|run| run.steps()).max().unwrap_or(0);
    let kept =
        filled.into_iter().zip(&runs).filter(|(_, run)| run.steps() == furthest && furthest > 0);
    let mut kept = kept.map(|(shape, _)| shape).collect_vec();
    if let Some(&plain) = kept.first() {
        for shape in empty {
            kept.extend(
                (harness.run(&first_steps(&[plain, shape]))?.steps() == furthest).then_some(shape),
            );
        }
    }
    Ok(kept)
}
