//! The graph of observed moves between cells, and its closed strongly connected components.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::cells::Grid;
use super::walks::Walk;

const MOST_SWEEPS: usize = 2_000;

/// The states seen between links, in cells, and the moves seen between those.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StateGraph {
    /// How many cells span a factor of ten.
    pub cells_per_decade: f64,
    /// How many strongly connected regions the runs pass through and leave.
    pub transient_regions: usize,
    /// The cells, the most visited first.
    pub cells: Vec<StateCell>,
    /// The cells that each move joins, and the chance of making it from the first.
    #[serde(skip)]
    pub moves: Vec<(usize, usize, f64)>,
}

/// A box of states.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StateCell {
    /// Its middle, with one number for each part of the state.
    pub point: Vec<f64>,
    /// How many links ended in it.
    pub visits: usize,
    /// The index of the attractor that it belongs to. None if it belongs to none.
    pub attractor: Option<usize>,
    /// Its probability in that attractor's stationary distribution, or else 0.
    pub stationary: f64,
    #[serde(skip)]
    pub(crate) corners: [Vec<f64>; 2],
}

/// Nodes hold their visits and edges their moves.
pub(super) struct Map<'a> {
    pub grid: Grid<'a>,
    graph: DiGraph<usize, usize>,
    cells: Vec<Vec<i32>>,
    /// The cell of each walk after each link.
    pub paths: Vec<Vec<NodeIndex>>,
    /// The closed components.
    pub classes: Vec<Vec<NodeIndex>>,
    class_of: Vec<Option<usize>>,
    transient_regions: usize,
}

impl<'a> Map<'a> {
    /// Of each walk's first `links` links.
    pub fn new(grid: Grid<'a>, walks: &[Walk], links: usize) -> Self {
        let (mut graph, mut cells) = (DiGraph::new(), Vec::new());
        let (mut nodes, mut moves) = (FxHashMap::default(), FxHashMap::default());
        let (mut paths, mut exits, mut cell) = (Vec::new(), Vec::new(), Vec::new());
        for walk in walks {
            let mut path: Vec<NodeIndex> = Vec::with_capacity(links);
            for link in 0..walk.links().min(links) {
                cell.splice(.., grid.cell(walk.readings_after(link)));
                let node = nodes.get(&cell).copied().unwrap_or_else(|| {
                    cells.push(cell.clone());
                    *nodes.entry(cell.clone()).or_insert(graph.add_node(0))
                });
                graph[node] += 1;
                if let Some(&from) = path.last() {
                    let edge =
                        moves.entry((from, node)).or_insert_with(|| graph.add_edge(from, node, 0));
                    graph[*edge] += 1;
                }
                path.push(node);
            }
            exits.extend(path.last().filter(|_| walk.links() < links));
            paths.push(path);
        }
        let class_of = vec![None; cells.len()];
        let mut map =
            Self { grid, graph, cells, paths, classes: Vec::new(), class_of, transient_regions: 0 };
        map.find_classes(&exits, links / 4);
        map
    }

    /// A run's last few cells may have no way on only because the run ended. Components that lead
    /// nowhere are therefore passed over unless they have `least_visits`. Runs blew up from `exits`.
    fn find_classes(&mut self, exits: &[NodeIndex], least_visits: usize) {
        let mut leads_on = vec![false; self.cells.len()];
        // Components come after all that they lead to.
        for component in kosaraju_scc(&self.graph) {
            let mut onward = component.iter().flat_map(|&node| self.graph.neighbors(node));
            let is_left = onward.any(|node| leads_on[node.index()])
                || component.iter().any(|node| exits.contains(node));
            let visits: usize = component.iter().map(|&node| self.graph[node]).sum();
            if is_left || visits >= least_visits {
                component.iter().for_each(|node| leads_on[node.index()] = true);
            }
            if is_left {
                self.transient_regions += 1;
            } else if visits >= least_visits {
                let class = Some(self.classes.len());
                component.iter().for_each(|node| self.class_of[node.index()] = class);
                self.classes.push(component);
            }
        }
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The closed component that a walk has entered, if any.
    pub fn class_reached(&self, walk: usize) -> Option<usize> {
        self.paths[walk].iter().rev().find_map(|node| self.class_of[node.index()])
    }

    pub fn middle(&self, node: NodeIndex) -> Vec<f64> {
        self.grid.point(&self.cells[node.index()], 0.0)
    }

    pub fn cell(&self, node: NodeIndex) -> &[i32] {
        &self.cells[node.index()]
    }

    /// The stationary distribution of each closed component, all in one vector. It is found by
    /// power iteration from the visits, with half of the mass held back so that cycles converge too.
    fn stationary(&self) -> Vec<f64> {
        let class = |node: NodeIndex| self.class_of[node.index()];
        let inner = self.graph.edge_references().filter(|edge| {
            class(edge.source()).is_some() && class(edge.source()) == class(edge.target())
        });
        let inner = inner
            .map(|edge| (edge.source().index(), edge.target().index(), *edge.weight() as f64))
            .collect_vec();
        let mut departures = vec![0.0; self.cells.len()];
        inner.iter().for_each(|&(from, _, moves)| departures[from] += moves);
        let mut mass = vec![0.0; self.cells.len()];
        for nodes in &self.classes {
            let all: f64 = nodes.iter().map(|node| departures[node.index()]).sum();
            nodes.iter().for_each(|node| mass[node.index()] = departures[node.index()] / all);
        }
        for _ in 0..MOST_SWEEPS {
            let mut next = mass.iter().map(|mass| mass / 2.0).collect_vec();
            for &(from, to, moves) in &inner {
                next[to] += mass[from] / 2.0 * moves / departures[from];
            }
            let change: f64 = next.iter().zip(&mass).map(|(new, old)| (new - old).abs()).sum();
            mass = next;
            if change < 1e-9 {
                break;
            }
        }
        mass
    }

    /// `attractor_of` says which closed components passed the checks, and as which attractor.
    pub fn published(&self, attractor_of: impl Fn(usize) -> Option<usize>) -> StateGraph {
        let order = self.graph.node_indices().sorted_by_key(|&node| usize::MAX - self.graph[node]);
        let (order, stationary) = (order.collect_vec(), self.stationary());
        let rank: FxHashMap<NodeIndex, usize> = order.iter().copied().zip(0..).collect();
        let cell = |&node: &NodeIndex| {
            let attractor = self.class_of[node.index()].and_then(&attractor_of);
            StateCell {
                point: self.middle(node),
                visits: self.graph[node],
                attractor,
                stationary: attractor.map_or(0.0, |_| stationary[node.index()]),
                corners: [-0.5, 0.5].map(|offset| self.grid.point(self.cell(node), offset)),
            }
        };
        let moves_from = |node: &NodeIndex| {
            let all: usize = self.graph.edges(*node).map(|edge| edge.weight()).sum();
            let (from, rank) = (rank[node], &rank);
            let edges = self.graph.edges(*node);
            edges.map(move |edge| (from, rank[&edge.target()], *edge.weight() as f64 / all as f64))
        };
        StateGraph {
            cells_per_decade: self.grid.per_decade,
            transient_regions: self.transient_regions,
            cells: order.iter().map(cell).collect(),
            moves: order.iter().flat_map(moves_from).collect(),
        }
    }
}
