//! Stop rules for [`minimize`](crate::minimize).

/// Why minimisation stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It had taken the steps that it was given.
    Steps,
    /// No coordinate moved by more than the tolerance.
    Converged,
    /// The loss turned NaN, or a parameter, the gradient or the state turned NaN or infinite.
    NonFinite,
    /// A stop rule of your own said so.
    Other(String),
}

/// Where minimisation has got to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iterate<'a> {
    /// How many steps have been taken.
    pub steps: usize,
    /// The point that is scored: for most optimizers, the parameters.
    pub x: &'a [f64],
    /// The loss there.
    pub loss: f64,
    /// The most that any parameter moved in the last step, or infinity before the first.
    pub largest_move: f64,
}

/// Decides when to stop. It may keep state, and any `FnMut(&Iterate) -> Option<Reason>` is one.
/// A pair of rules stops when either does.
pub trait StopRule {
    /// Called once at the start and once after every step.
    fn check(&mut self, iterate: &Iterate) -> Option<Reason>;
}

impl<F: FnMut(&Iterate) -> Option<Reason>> StopRule for F {
    fn check(&mut self, iterate: &Iterate) -> Option<Reason> {
        self(iterate)
    }
}

impl<A: StopRule, B: StopRule> StopRule for (A, B) {
    fn check(&mut self, iterate: &Iterate) -> Option<Reason> {
        self.0.check(iterate).or(self.1.check(iterate))
    }
}

/// Stops after exactly `steps` steps.
pub fn after_steps(steps: usize) -> impl StopRule {
    move |iterate: &Iterate| (iterate.steps >= steps).then_some(Reason::Steps)
}

/// Stops once no coordinate moves by more than `eps` in a step. Pair it with [`after_steps`]
/// unless the run is sure to settle.
pub fn when_moves_within(eps: f64) -> impl StopRule {
    move |iterate: &Iterate| (iterate.largest_move <= eps).then_some(Reason::Converged)
}
