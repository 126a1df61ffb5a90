//! Unit tests: what they are made of, how they are named, and the suites that gather them.

mod composed;
mod custom;
mod enclosure;
mod examples;
mod fast;
mod lift;
mod name;
mod noise;
mod piece;
mod rotation;
mod sampling;
mod segment;
mod shape;
mod suite;
mod suite_file;
mod test;

pub(crate) use composed::Scratch;
pub use custom::{Draws, Landscape, gradient_error};
pub(crate) use enclosure::TestEnclosure;
pub(crate) use fast::{HELD_LANES, HeldLanes, NoiseTable};
pub(crate) use name::{Drift, Recipe, Shapes};
pub(crate) use noise::{Noise, NoiseKind};
pub(crate) use piece::Piece;
pub(crate) use sampling::{Lanes, Sampler};
pub(crate) use segment::Segment;
pub(crate) use shape::Shape;
pub use suite::Suite;
pub(crate) use suite_file::TableTest;
pub use test::Test;
