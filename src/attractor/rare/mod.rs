//! How often a random relay fails, when that is too seldom to count.

mod moves;
mod rarity;
mod splitting;

pub use rarity::{Method, Rarity};
