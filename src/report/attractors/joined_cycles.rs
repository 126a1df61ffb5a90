//! Shows cycles that end at the same place as one, since their periods tell a reader nothing.

use itertools::{Itertools, izip};

use crate::attractor::{Attractor, Basins, Behaviour, Orbit};

/// Whether both are cycles whose ranges meet in every parameter.
fn are_at_one_place(first: &Attractor<Orbit>, second: &Attractor<Orbit>) -> bool {
    let (a, b) = (&first.detail, &second.detail);
    let mut ranges = izip!(&a.low, &a.high, &b.low, &b.high);
    [first.kind, second.kind] == [Behaviour::Cycle; 2]
        && ranges.all(|(low, high, other_low, other_high)| low <= other_high && other_low <= high)
}

fn join(kept: &mut Attractor<Orbit>, other: &Attractor<Orbit>, all_runs: usize) {
    let (runs, score) = (kept.runs + other.runs, kept.mean_score.zip(other.mean_score));
    let mean_score =
        score.map(|(own, theirs)| own + (theirs - own) * other.runs as f64 / runs.max(1) as f64);
    let mut detail = Orbit { continuum: false, lyapunov_interval: None, ..kept.detail.clone() };
    izip!(&mut detail.low, &other.detail.low).for_each(|(own, &theirs)| *own = own.min(theirs));
    izip!(&mut detail.high, &other.detail.high).for_each(|(own, &theirs)| *own = own.max(theirs));
    detail.lyapunov = detail.lyapunov.into_iter().chain(other.detail.lyapunov).reduce(f64::max);
    detail.phases.extend(&other.detail.phases);
    detail.basin.clear();
    let points = [&kept.points[..], &other.points].concat();
    let joined = Attractor::new((Behaviour::Cycle, None), (runs, all_runs), detail);
    *kept = Attractor { mean_score, points, ..joined };
}

impl Basins {
    pub(super) fn with_cycles_joined(&self) -> Self {
        let (mut kept, mut places) = (Vec::<Attractor<Orbit>>::new(), Vec::new());
        for attractor in &self.attractors {
            let same = kept.iter().position(|known| are_at_one_place(known, attractor));
            places.push(same.unwrap_or(kept.len()));
            match same {
                Some(place) => join(&mut kept[place], attractor, self.starts.len()),
                None => kept.push(attractor.clone()),
            }
        }
        let order =
            (0..kept.len()).sorted_by_key(|&place| usize::MAX - kept[place].runs).collect_vec();
        let attractors = order.iter().map(|&place| kept[place].clone()).collect();
        let mut joined = Self { attractors, ..self.clone() };
        for start in joined.starts.iter_mut().chain([&mut joined.own_start]) {
            let place = places[start.attractor];
            start.attractor = order.iter().position(|&own| own == place).unwrap_or(place);
        }
        joined
    }
}
