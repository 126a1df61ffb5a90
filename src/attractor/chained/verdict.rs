//! Sorts the relays by where they end, and checks that against a finer grid and a shorter run.
//!
//! A closed component counts as an attractor only if neither state nor score drifts as the relays
//! double in length, it also appears on a grid twice as fine and in the relays' first half, and the
//! data rule out any part growing like the square root of the step count.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::cells::{Grid, Scale};
use super::drift::{drift, rules_out_growth};
use super::graph::Map;
use super::walks::Walk;
use crate::attractor::Reason;

const CELLS_PER_DECADE: f64 = 2.0;
/// The grid is coarsened until its cells have this many visits on average.
const VISITS_PER_CELL: usize = 40;
const MOST_CELLS: usize = 2_000;
const COARSEST: f64 = 1.0 / 64.0;
/// Two answers are the same if they agree on this share of runs, or of visits.
const AGREEMENT: f64 = 0.9;
/// Fewer runs than this could not show a drift, so all runs are asked in their place.
const ENOUGH_FOR_DRIFT: usize = 16;

/// Relays that end alike.
#[derive(Default)]
pub(super) struct Group {
    pub walks: Vec<usize>,
    pub still_moving: Vec<String>,
}

/// A closed component of the graph that passed every check, or the reason that there is none.
pub(super) type Fate = Result<usize, Reason>;

pub(super) struct Survey<'a> {
    pub map: Map<'a>,
    finer: Map<'a>,
    shorter: Map<'a>,
    walks: &'a [Walk],
    links: usize,
}

impl<'a> Survey<'a> {
    pub fn new(walks: &'a [Walk], scales: &'a [Scale], links: usize) -> Self {
        let visits: usize = walks.iter().map(Walk::links).sum();
        let most_cells = (visits / VISITS_PER_CELL).clamp(1, MOST_CELLS);
        let mut map = Map::new(Grid { scales, per_decade: CELLS_PER_DECADE }, walks, links);
        while map.cell_count() > most_cells && map.grid.per_decade > COARSEST {
            map = Map::new(map.grid.coarser(), walks, links);
        }
        let (finer, shorter) =
            (Map::new(map.grid.finer(), walks, links), Map::new(map.grid, walks, links / 2));
        Self { map, finer, shorter, walks, links }
    }

    /// The largest first. Nothing is called an attractor if the state is `hidden`.
    /// `is_unbounded` is asked at most once about each reading that is seen to grow.
    pub fn groups(
        &self,
        names: &[String],
        hidden: bool,
        is_unbounded: impl Fn(usize) -> crate::Result<bool>,
    ) -> crate::Result<IndexMap<Fate, Group>> {
        let (mut groups, mut lasting) = (IndexMap::<Fate, Group>::new(), IndexMap::new());
        for (index, walk) in self.walks.iter().enumerate() {
            match walk.escape {
                Some(reason) => groups.entry(Err(reason)).or_default().walks.push(index),
                None => lasting.entry(self.map.class_reached(index)).or_insert(vec![]).push(index),
            }
        }
        let drift_of =
            |members: &[usize]| drift(&self.walks_of(members), self.map.grid.scales, names);
        let everyone = lasting.values().flatten().copied().collect_vec();
        let of_everyone = drift_of(&everyone);
        // A drifting state is strung out over cells that say nothing, so its runs stay together.
        let all_drift = of_everyone.is_some()
            && lasting
                .values()
                .all(|members| members.len() < ENOUGH_FOR_DRIFT || drift_of(members).is_some())
            || of_everyone.is_some() && self.map.classes.len() < 2;
        let mut unbounded = vec![None; names.len()];
        for (class, members) in lasting {
            let own = if all_drift { None } else { drift_of(&members) };
            let drift = own.as_ref().or(of_everyone.as_ref().filter(|_| all_drift));
            let growing = drift.map_or(&[][..], |drift| &drift.growing);
            for &reading in growing {
                if unbounded[reading].is_none() {
                    unbounded[reading] = Some(is_unbounded(reading)?);
                }
            }
            let fate = match (drift, class) {
                _ if growing.iter().any(|&at| unbounded[at] == Some(true)) => Err(Reason::Drifts),
                (Some(_), _) => Err(Reason::OutOfBudget),
                _ if hidden => Err(Reason::HiddenState),
                (None, Some(class)) => self.check(class, &members),
                (None, None) => Err(Reason::Transient),
            };
            let group = groups.entry(fate).or_default();
            group.walks.extend(members);
            let moving =
                group.still_moving.iter().chain(drift.iter().flat_map(|drift| &drift.parts));
            group.still_moving = moving.unique().cloned().collect();
        }
        groups.sort_by(|_, a, _, b| b.walks.len().cmp(&a.walks.len()));
        Ok(groups)
    }

    fn walks_of(&self, members: &[usize]) -> Vec<&Walk> {
        members.iter().map(|&index| &self.walks[index]).collect()
    }

    fn check(&self, class: usize, members: &[usize]) -> Fate {
        if self.counterpart(&self.finer, members).is_none() {
            return Err(Reason::MovesWithGrid);
        }
        let earlier = self.counterpart(&self.shorter, members).ok_or(Reason::MovesWithLength)?;
        let cells = self.shorter.classes[earlier].iter().map(|&node| self.shorter.cell(node));
        let cells: FxHashSet<&[i32]> = cells.collect();
        let late = members.iter().flat_map(|&walk| &self.map.paths[walk][self.links / 2..]);
        let known = late.clone().filter(|&&node| cells.contains(self.map.cell(node))).count();
        let stays = known as f64 >= AGREEMENT * late.count() as f64;
        if !stays {
            return Err(Reason::MovesWithLength);
        }
        let is_shown = rules_out_growth(&self.walks_of(members), self.map.grid.scales);
        if is_shown { Ok(class) } else { Err(Reason::OutOfBudget) }
    }

    /// The closed component of another map that holds nearly all of these walks and few others.
    fn counterpart(&self, other: &Map, members: &[usize]) -> Option<usize> {
        let reached = members.iter().filter_map(|&walk| other.class_reached(walk)).counts();
        let (class, shared) = reached.into_iter().max_by_key(|&(class, count)| (count, class))?;
        let all = (0..self.walks.len()).filter(|&walk| other.class_reached(walk) == Some(class));
        (shared as f64 >= AGREEMENT * all.count().max(members.len()) as f64).then_some(class)
    }
}
