//! Pages and pictures. Every page extends `templates/base.html`.

pub(crate) mod chart;
mod frontier;
mod palette;
pub(crate) mod prose;

pub(crate) use frontier::frontier_chart;
