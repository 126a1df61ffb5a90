//! Networks: models that are trained on minibatches of real data, and the phases of their training.

mod attention;
mod autoencoder;
mod built_in;
mod classifier;
mod data;
mod language_model;
mod layers;
mod least_squares;
mod live;
mod matrix;
mod model;
mod number;
mod phase;
mod transformer;

pub use data::network_data;
pub use live::LiveModel;
pub use model::{Minibatch, Model, Network};
pub use phase::Phase;
