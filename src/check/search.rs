//! Draws scenarios that combine what the fixed ones try one at a time.

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::fixed::in_two_groups;
use super::scenario::Pattern::{
    Absent, Constant, MixedScales, Noise, RankOne, RareRows, Zero, ZeroRows,
};
use super::scenario::{Gradient, Scenario};
use super::subject::Subject;
use crate::Result;
use crate::numeric::sampler::{Key, below};
use crate::numeric::text::rounded;
use crate::optimizer::{Event, Setting};

/// Its values are those of the `fixed` scenarios that the subject got through.
pub(super) fn draw(subject: &Subject, fixed: &[Scenario], count: usize) -> Result<Vec<Scenario>> {
    let mut variants = Vec::new();
    for values in fixed.iter().map(|scenario| &scenario.values).filter(|values| !values.is_empty())
    {
        variants.extend(subject.accepts(values)?.then(|| values.clone()));
    }
    let key = Key::new(subject.harness.gauntlet.settings().seed).named("scenarios");
    let draw = |number| {
        let random = &mut key.child(number).generator();
        // A new combination of values would cost a compilation.
        let most = if subject.interface().compiles { 1 } else { 2 };
        let changes = if variants.is_empty() { 0 } else { below(random, most + 1) };
        let chosen = (0..changes).map(|_| pick(random, &variants)).collect_vec();
        chosen
            .iter()
            .fold(scenario(subject, random), |scenario, values| scenario.with_values(values))
    };
    Ok((0..count as u64).map(draw).collect())
}

fn pick<T: Clone>(random: &mut Pcg64Mcg, items: &[T]) -> T {
    items[below(random, items.len())].clone()
}

fn scenario(subject: &Subject, random: &mut Pcg64Mcg) -> Scenario {
    let interface = subject.interface();
    let mut shapes = subject.core();
    if !interface.compiles {
        let others = (0..below(random, 3)).map(|_| pick(random, &subject.small())).collect_vec();
        shapes = [vec![pick(random, &shapes)], others].concat();
    }
    let mut scenario = Scenario::on(&shapes);
    for tensor in &mut scenario.tensors {
        tensor.stream += 4 * below(random, 8);
        tensor.start *= pick(random, &[0.0, 1.0, 1.0, 10.0]);
    }
    for _ in 0..2 + below(random, 3) {
        let shared = gradient(subject, random);
        let own = shapes
            .iter()
            .map(|_| if random.random_bool(0.7) { shared } else { gradient(subject, random) });
        let own = own.collect_vec();
        scenario = scenario.then_each(pick(random, &[1, 2, 5, 13]), |tensor| own[tensor]);
        if let Some(rate) = subject.settable_rate().filter(|_| random.random_bool(0.15)) {
            let value = Setting::Number(rounded(rate * pick(random, &[0.0, 0.1, 1.0]), 3));
            let last = scenario.links.len() - 1;
            scenario.links[last].events.push(Event::Set { name: "lr".to_owned(), value });
        }
    }
    let splits = interface.can.groups && shapes.len() > 1 && random.random_bool(0.25);
    if splits { in_two_groups(scenario) } else { scenario }
}

fn gradient(subject: &Subject, random: &mut Pcg64Mcg) -> Gradient {
    let absent = if subject.interface().can.absent { Absent } else { Zero };
    let pattern = pick(
        random,
        &[Noise, Noise, Constant, Zero, ZeroRows, RankOne, RareRows, MixedScales, absent],
    );
    let (large, tiny) = subject.scales();
    match pattern {
        Zero | Absent => pattern.into(),
        // These spread far below their scale.
        MixedScales | RankOne => pattern.times(pick(random, &[1.0, 1e3])),
        _ => pattern.times(pick(random, &[1.0, 1.0, 1e-3, 1e3, tiny, large])),
    }
}
