//! The model of one run.

use std::any::Any;
use std::sync::Arc;

use super::{Minibatch, Network};
use crate::Result;

/// A model that one run trains in place. Unlike a [`Model`](super::Model), it may carry state from
/// step to step, such as running statistics.
pub trait LiveModel {
    /// Writes the gradient of the loss times `scale`, and whether the loss used each tensor, and
    /// returns the loss itself. It moves `x` if a forward pass changes the parameters.
    fn gradient(
        &mut self,
        x: &mut [f64],
        batch: Minibatch,
        scale: f64,
        gradient: &mut [f64],
        is_used: &mut [bool],
    ) -> Result<f64>;

    /// Leaves its state as it was.
    fn held_out_loss(&mut self, x: &[f64]) -> Result<f64>;

    /// Another model with the state that it has now.
    fn copy(&self) -> Result<Box<dyn LiveModel>>;

    /// What an optimizer of the same framework is built on.
    fn owner(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }
}

/// A model without state, which all runs share.
pub(super) struct Stateless(pub Network);

impl LiveModel for Stateless {
    fn gradient(
        &mut self,
        x: &mut [f64],
        batch: Minibatch,
        scale: f64,
        gradient: &mut [f64],
        is_used: &mut [bool],
    ) -> Result<f64> {
        let loss = self.0.model().gradient(x, batch, gradient)?;
        if scale != 1.0 {
            gradient.iter_mut().for_each(|slope| *slope *= scale);
        }
        is_used.fill(true);
        Ok(loss)
    }

    fn held_out_loss(&mut self, x: &[f64]) -> Result<f64> {
        self.0.model().held_out_loss(x)
    }

    fn copy(&self) -> Result<Box<dyn LiveModel>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}
