//! The state graph in Graphviz's language.

use itertools::Itertools;

use crate::attractor::{LongRun, StateCell};
use crate::numeric::text::brief;

pub(crate) const GRAPH_FILE: &str = "graph.dot";

fn quoted(lines: impl IntoIterator<Item = String>) -> String {
    let escaped = |line: String| {
        line.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"")
    };
    format!("\"{}\"", lines.into_iter().map(escaped).join("\\n"))
}

/// Cells of attractors are filled, and each move is labelled with its chance.
pub(crate) fn dot(long_run: &LongRun) -> String {
    let node = |(index, cell): (usize, &StateCell)| {
        let parts = long_run.parts.iter().zip(&cell.point);
        let label = quoted(parts.map(|(part, &number)| format!("{part} {}", brief(number))));
        let standing = cell.attractor.map_or("style=dashed".to_owned(), |attractor| {
            let share = brief(cell.stationary);
            format!("style=filled, attractor={attractor}, stationary=\"{share}\"")
        });
        format!("  {index} [label={label}, visits={}, {standing}];\n", cell.visits)
    };
    let edge = |&(from, to, chance): &(usize, usize, f64)| {
        format!("  {from} -> {to} [label=\"{}\"];\n", brief(chance))
    };
    let nodes = long_run.graph.iter().flat_map(|graph| &graph.cells).enumerate().map(node);
    let edges = long_run.graph.iter().flat_map(|graph| &graph.moves).map(edge);
    format!(
        "// optgauntlet state graph, format 1\ndigraph states {{\n  label={};\n  node [shape=box];\n{}}}\n",
        quoted([format!("{} on the {} pool", long_run.optimizer, long_run.pool)]),
        nodes.chain(edges).format("")
    )
}
