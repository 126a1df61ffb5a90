//! The long run on one test, from many starts.

mod basins;
mod bifurcation;
mod bursts;
mod end;
mod ensemble;
mod follow;
mod gather;
mod orbit;
mod period;
mod precision;
mod pursuit;
mod record;
mod starts;
mod trend;
mod twins;
mod unsettled;

pub use basins::{Basins, BasinsOptions, Destination};
pub(crate) use bifurcation::spans_decades;
pub use bifurcation::{Bifurcation, BifurcationOptions, Branch, Change};
pub use bursts::Bursts;
pub use orbit::Orbit;
