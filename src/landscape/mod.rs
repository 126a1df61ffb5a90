//! Unit tests: what they are made of, how they are named, and the suites that gather them.

mod composed;
mod custom;
mod examples;
mod gentle;
mod glide;
mod held;
mod name;
mod noise;
mod piece;
mod rotation;
mod sampling;
mod segment;
mod shape;
mod suite;
mod suite_file;
mod tape;
mod terrain;
mod test;

pub(crate) use composed::Scratch;
pub use custom::{Draws, Landscape, gradient_error};
pub(crate) use held::{HELD_LANES, HeldLanes};
pub(crate) use name::{Drift, Recipe, Shapes};
pub(crate) use noise::{Noise, NoiseKind};
pub(crate) use piece::Piece;
pub(crate) use sampling::{Lanes, Sampler};
pub(crate) use segment::Segment;
pub(crate) use shape::Shape;
pub use suite::Suite;
pub(crate) use suite_file::TableTest;
pub(crate) use tape::Tape;
pub(crate) use terrain::Terrain;
pub use test::Test;
