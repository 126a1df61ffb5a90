//! Pages and pictures. Every page extends `templates/base.html`.

pub(crate) mod attractors;
mod bench_figures;
mod certificate;
pub(crate) mod chart;
pub(crate) mod check;
mod colour_map;
mod comparison;
mod contour;
mod diagnosis;
mod evidence;
mod folder;
mod frontier;
mod map_page;
mod map_png;
mod map_svg;
pub(crate) mod margins;
mod markdown;
mod markup;
mod palette;
mod paper_table;
mod picture;
pub(crate) mod proof;
pub(crate) mod prose;
mod raster;
mod rows_csv;
mod standing;
mod summary;
pub(crate) mod training;

pub(crate) use certificate::Links;
pub(crate) use colour_map::ColourMap;
pub(crate) use comparison::SideBySide;
pub(crate) use folder::save_all;
pub use folder::{Files, Folder, FolderKind};
pub(crate) use frontier::frontier_chart;
pub(crate) use map_page::{Rerun, ties};
pub(crate) use palette::Palette;
pub(crate) use picture::{run_picture, test_picture};
pub(crate) use rows_csv::rows_csv;
pub(crate) use summary::Summary;

fn rendered(page: &impl askama::Template) -> crate::Result<String> {
    let fault = |error| crate::Error::Invalid(format!("cannot lay out the page: {error}"));
    page.render().map_err(fault)
}
