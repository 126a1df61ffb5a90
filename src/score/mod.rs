//! References, scores and colours, and the sweeps that compute them.

mod colour;
mod gauntlet;
mod groups;
mod reference;
mod scores;
mod sweep;

pub use colour::{Colour, ColourCounts};
pub(crate) use gauntlet::STANDARD_STEPS;
pub use gauntlet::{Gauntlet, Settings};
pub(crate) use groups::{ColumnGroup, Property, column_groups};
pub use reference::Reference;
pub use scores::{Run, Score};
