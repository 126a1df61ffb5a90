//! How often a random relay fails, when that is too seldom to count.
//!
//! Splitting finds the kinds of failure, and importance sampling then measures them.

mod bias;
mod importance;
mod moves;
mod rarity;
mod rows;
mod runner;
mod splitting;

pub use rarity::{Method, Rarity};
