//! What else a training loop does with its optimizer, throughout a scenario.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Its name is its word in a defect's key.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Practice {
    Attributes,
    Closure,
    Graph,
    Validating,
    EvalPoint,
    Slices,
    GradientStrides,
    DefaultBfloat16,
    Conditional,
    TensorRate,
    Copying,
    LossScaling,
    Sharding,
    Compiling,
    Accumulating,
    Scheduler,
    MultiSteps,
    InjectHyperparams,
    ScheduledRate,
}

impl Practice {
    /// To follow "with".
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Attributes => "its state, defaults and param_groups read before each step",
            Self::Closure => "its gradients computed by a closure, as Lightning does",
            Self::Graph => "its state searched for an autograd graph before each step",
            Self::Validating => "eval() and train() called before each step",
            Self::EvalPoint => "its evaluation point read after each step",
            Self::Slices => "each parameter a strided slice of a wider tensor",
            Self::GradientStrides => "contiguous gradients",
            Self::DefaultBfloat16 => "torch's default dtype set to bfloat16",
            Self::Conditional => "each step under lax.cond, as in gradient accumulation",
            Self::TensorRate => "its rate given as a tensor",
            Self::Copying => "a deepcopy taken before each step",
            Self::LossScaling => "a GradScaler that skips a step before each one",
            Self::Sharding => "each parameter a DTensor, split by rows over two processes",
            Self::Compiling => "its step under torch.compile",
            Self::Accumulating => "each gradient added to .grad, without zero_grad()",
            Self::Scheduler => "a scheduler attached that keeps the rate",
            Self::MultiSteps => "optax.MultiSteps of 1 step around it",
            Self::InjectHyperparams => "its rate injected by optax.inject_hyperparams",
            Self::ScheduledRate => "its rate given as a constant schedule",
        }
    }
}
