//! Whether an optimizer's code is right: laws that it must obey on scenarios of a model's tensors.

mod assertion;
mod causes;
mod compare;
mod defect;
mod definition;
mod difference;
mod examination;
mod features;
mod fixed;
mod gradients;
mod harness;
mod law;
mod laws;
mod playback;
mod reference;
mod result;
mod scenario;
mod search;
mod shrink;
mod snapshot;
mod subject;
mod traits;
mod values;
mod words;

pub(crate) use compare::Comparison;
pub(crate) use defect::{DEFECTS_FOLDER, defect_file_name};
pub use defect::{Defect, DefectFile};
pub(crate) use examination::NOT_ASKED_FOR;
pub use harness::paths_on;
pub use law::{Habit, Law};
pub(crate) use reference::Reference;
pub use result::{Check, CheckOptions};
#[doc(hidden)]
pub use snapshot::Snapshot;
pub use traits::{NearestRule, ScaleRange, Traits};
