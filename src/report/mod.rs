//! Pages and pictures. Every page extends `templates/base.html`.

pub(crate) mod chart;
mod palette;
