//! The scenarios that every check begins with. Snapshots store the moves on them by name, so a
//! change here must come with a new name.

use itertools::Itertools;

use super::features::{Feature, SHAPES};
use super::scenario::Pattern::{
    Absent, Constant, MixedScales, Noise, RankOne, RareRows, Zero, ZeroRows,
};
use super::scenario::{Gradient, Scenario};
use super::subject::Subject;
use super::words;
use crate::optimizer::{Event, Options, Setting};

/// Past a counter of 256.
pub(super) const LONG: usize = 300;
/// Past a warm-up of 1,000 steps.
pub(super) const VERY_LONG: usize = 1_100;

pub(super) type Named = Vec<(String, Scenario)>;

/// The scenarios that the laws adapt to their needs, by how much each is worth repeating.
#[derive(Default)]
pub(super) struct Scenarios {
    /// The tours, on every shape and with every variant of the values, and the searched ones.
    pub broad: Vec<Scenario>,
    /// One for each kind of gradient and of event.
    pub specific: Vec<Scenario>,
    pub long: Vec<Scenario>,
}

impl Scenarios {
    pub fn fixed(subject: &Subject) -> Self {
        let unnamed = |named: Named| named.into_iter().map(|(_, scenario)| scenario).collect();
        Self {
            broad: unnamed([subject.tours(), subject.variant_scenarios()].concat()),
            specific: unnamed(subject.specific_scenarios()),
            long: unnamed(subject.long_scenarios()),
        }
    }

    /// Those at the user's own values first.
    pub fn all(&self) -> impl Iterator<Item = &Scenario> {
        self.broad
            .iter()
            .chain(&self.specific)
            .chain(&self.long)
            .sorted_by_key(|scenario| scenario.values.len())
    }

    /// For laws that run each several times: the specific ones on their first few tensors only.
    pub fn short(&self) -> Vec<Scenario> {
        let specific = self.specific.iter().map(|scenario| scenario.keeping(|tensor| tensor < 3));
        self.broad
            .iter()
            .cloned()
            .chain(specific)
            .sorted_by_key(|scenario| scenario.values.len())
            .collect()
    }

    /// One in `stride`, from the first.
    pub fn thinned(&self, stride: usize) -> Self {
        let [broad, specific] = [&self.broad, &self.specific]
            .map(|some| some.iter().step_by(stride).cloned().collect());
        Self { broad, specific, long: self.long.clone() }
    }

    pub fn filter_map(&self, change: impl Fn(&Scenario) -> Option<Scenario>) -> Self {
        let [broad, specific, long] = [&self.broad, &self.specific, &self.long]
            .map(|some| some.iter().filter_map(&change).collect());
        Self { broad, specific, long }
    }
}

impl Subject<'_> {
    /// The rate, if a scenario may change it between steps.
    pub fn settable_rate(&self) -> Option<f64> {
        let interface = self.interface();
        let rate = interface.option("lr").filter(|rate| rate.in_groups || !interface.can.groups)?;
        (interface.can.set && !interface.scheduled).then_some(rate.value?.number())
    }

    /// Three matrices, named as an embedding, a block's weight and a head.
    pub fn named_tensors(&self) -> Option<Scenario> {
        let named = Scenario::on(&[SHAPES[0]; 3]).edited(|model| {
            model.tensors[0].name = Some("embed.weight".to_owned());
            model.tensors[2].name = Some("head.weight".to_owned());
        });
        self.shapes.contains(&SHAPES[0]).then_some(named)
    }

    pub fn tours(&self) -> Named {
        let tour = self.tour(self.small());
        vec![("tour".to_owned(), tour.clone()), ("tour from 0".to_owned(), tour.starting_at(0.0))]
    }

    /// Each kind of gradient and of event, at the user's own values.
    pub fn specific_scenarios(&self) -> Named {
        let (can, (large, tiny)) = (self.interface().can, self.scales());
        let shapes = if self.interface().is_heavy() { self.core() } else { self.small() };
        let on_all = || Scenario::on(&shapes);
        let mut all: Named = Vec::new();
        let mut add = |name: &str, scenario: Scenario| all.push((name.to_owned(), scenario));

        let patterns = [Zero, Constant, ZeroRows, RankOne, RareRows, MixedScales]
            .map(|pattern| (Feature::Pattern(pattern).to_string(), Gradient::from(pattern)));
        let scales = [
            ("large-gradient", Noise.times(large)),
            ("tiny-gradient", Noise.times(tiny)),
            ("large constant", Constant.times(large)),
        ];
        for (name, gradient) in
            patterns.into_iter().chain(scales.map(|(name, gradient)| (name.to_owned(), gradient)))
        {
            add(&name, on_all().then(4, gradient).then(2, Noise).then(6, gradient));
        }
        add("zero-gradient from 0", on_all().starting_at(0.0).then(3, Zero).then(3, Noise));
        add("mixed-scales, then zero", on_all().then(10, MixedScales).then(6, Zero));
        let alternating = |even: Gradient, odd: Gradient| {
            move |tensor: usize| if tensor.is_multiple_of(2) { even } else { odd }
        };
        let unlike = |even, odd| {
            on_all().then_each(4, alternating(even, odd)).then_each(4, alternating(odd, even))
        };
        add("unlike scales", unlike(Noise.times(large), Noise.times(tiny)));
        add("some zero", unlike(Zero.into(), Noise.into()));
        if can.absent {
            add("absent at first", unlike(Absent.into(), Noise.into()).then(4, Noise));
            add("absent later", unlike(Noise.into(), Absent.into()).then(4, Noise));
            add(
                "all absent",
                on_all().then(2, Absent).then(3, Noise).then(2, Absent).then(3, Noise),
            );
        }
        let on_core = || Scenario::on(&self.core());
        if let Some(rate) = self.settable_rate() {
            let set = |rate| Event::Set { name: "lr".to_owned(), value: Setting::Number(rate) };
            add("warm-up from rate 0", on_core().after(set(0.0), 2).after(set(rate), 8));
            let lower = crate::numeric::text::rounded(rate / 10.0, 3);
            add(
                "rate lowered to 0",
                on_core().then(4, Noise).after(set(lower), 4).after(set(0.0), 8),
            );
        }
        if let Some(named) = self.named_tensors() {
            add("named tensors", named.then(8, Noise));
        }
        if can.groups {
            add("two groups", in_two_groups(self.tour(self.core())));
        }
        if can.add_group {
            let last = self.core().len() - 1;
            let before =
                on_core().then_each(4, |tensor| if tensor == last { Absent } else { Noise }.into());
            add("added group", in_two_groups(before.after(Event::AddGroup, 8)));
        }
        if !self.large().is_empty() {
            add(
                "large tensors",
                Scenario::on(&self.large())
                    .then(4, Noise)
                    .then(4, MixedScales)
                    .then(2, Zero)
                    .then(2, RareRows),
            );
        }
        all
    }

    /// Runs that pass warm-ups, periodic updates and small counters.
    pub fn long_scenarios(&self) -> Named {
        let plain = || Scenario::on(&[self.plain()]);
        if self.interface().is_very_heavy() {
            return Vec::new();
        }
        let mut all = vec![("long", Scenario::on(&self.core()[..2]).then(LONG, Noise))];
        if !self.interface().is_heavy() {
            all.extend([
                ("long constant", plain().starting_at(0.0).then(LONG, Constant)),
                ("long silence", plain().then(4, Noise).then(LONG, Zero).then(4, Noise)),
                ("very long", plain().then(VERY_LONG, Noise)),
            ]);
        }
        all.into_iter().map(|(name, scenario)| (name.to_owned(), scenario)).collect()
    }

    /// The tour, with each variant of the values.
    pub fn variant_scenarios(&self) -> Named {
        let tour = self.tour(self.core());
        let named = |values: &Options| (words::values(values), tour.with_values(values));
        self.interface().variants().iter().map(named).collect_vec()
    }
}

/// With the last tensor in a group of its own.
pub(super) fn in_two_groups(scenario: Scenario) -> Scenario {
    scenario.edited(|scenario| {
        scenario.groups = vec![Options::new(); 2];
        scenario.tensors.last_mut().into_iter().for_each(|tensor| tensor.group = 1);
    })
}
