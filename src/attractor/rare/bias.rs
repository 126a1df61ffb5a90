//! Draws relays that resemble known failures, and says how much likelier than uniform each was.

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use rustc_hash::FxHashMap;

use super::rows::Stock;
use crate::adversary::Gene;
use crate::numeric::sampler::below;
use crate::score::STANDARD_STEPS;

/// The shares of relays that are drawn uniformly, leaning halfway, and leaning fully. The first two
/// bound the weight of a failure that is unlike those known.
const BLEND: [f64; 3] = [0.1, 0.35, 0.55];
/// Each choice's options are also counted in this many groups of neighbours.
const GROUPS: usize = 16;
/// The least share of a choice's chances that is spread over each group, and then over all.
const LEAST_SPREAD: f64 = 0.08;

/// A failing relay, and its share of the chance of failing, up to a factor.
pub(super) type Example = (Vec<Gene>, f64);

/// One of the independent choices that make up a relay. Links are counted back from the probe.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Choice {
    Length,
    Probe,
    /// A primer's test and whether it opposes the probe, by dimension count and link.
    Primer(usize, usize),
    Steps(usize),
}

/// The chances of one choice's options, at each strength in [`BLEND`], as running sums.
struct Chances([Vec<f64>; 3]);

impl Chances {
    /// Witten and Bell's smoothing: the more options were seen only seldom, the more is left for
    /// others.
    fn fitted(options: usize, seen: &[(usize, f64)]) -> Self {
        let total: f64 = seen.iter().map(|(_, weight)| weight).sum();
        let count = total * total / seen.iter().map(|(_, weight)| weight * weight).sum::<f64>();
        let mut full = vec![1.0 / options as f64; options];
        for groups in [GROUPS.min(options), options] {
            let group = |option: usize| option * groups / options;
            let (mut shares, mut sizes) = (vec![0.0; groups], vec![0.0; groups]);
            seen.iter().for_each(|&(option, weight)| shares[group(option)] += weight / total);
            (0..options).for_each(|option| sizes[group(option)] += 1.0);
            let distinct = shares.iter().filter(|&&share| share > 0.0).count() as f64;
            let spread = (distinct / (count + distinct)).max(LEAST_SPREAD);
            for (option, chance) in full.iter_mut().enumerate() {
                let own = shares[group(option)] / sizes[group(option)];
                *chance = spread * *chance + (1.0 - spread) * own;
            }
        }
        let strengths: [fn(f64) -> f64; 3] = [|_| 1.0, f64::sqrt, |chance| chance];
        Self(strengths.map(|strength| {
            let sums = full.iter().scan(0.0, |sum, &chance| {
                *sum += strength(chance);
                Some(*sum)
            });
            [0.0].into_iter().chain(sums).collect()
        }))
    }

    fn draw(&self, strength: usize, random: &mut Pcg64Mcg) -> usize {
        let (sums, options) = (&self.0[strength], self.0[strength].len() - 1);
        let pick = random.random::<f64>() * sums[options];
        sums[1..options].partition_point(|&sum| sum <= pick)
    }

    /// An option's chance over the uniform one.
    fn ratio(&self, strength: usize, option: usize) -> f64 {
        let (sums, options) = (&self.0[strength], self.0[strength].len() - 1);
        (sums[option + 1] - sums[option]) / sums[options] * options as f64
    }
}

pub(super) struct Bias<'a> {
    stock: &'a Stock<'a>,
    /// All rows of probes, end to end.
    probes: Vec<usize>,
    first_probes: FxHashMap<usize, usize>,
    /// A choice that no example made stays uniform.
    chances: FxHashMap<Choice, Chances>,
}

impl<'a> Bias<'a> {
    pub fn towards(examples: &[Example], stock: &'a Stock<'a>) -> Self {
        let (mut probes, mut first_probes) = (Vec::new(), FxHashMap::default());
        for (&dims, row) in stock.probes.by_dims.iter().sorted() {
            first_probes.insert(dims, probes.len());
            probes.extend(row);
        }
        let mut bias = Self { stock, probes, first_probes, chances: FxHashMap::default() };
        let seen = examples.iter().flat_map(|(relay, weight)| {
            bias.choices(relay).into_iter().map(|(choice, option)| (choice, (option, *weight)))
        });
        for (choice, seen) in seen.into_group_map() {
            bias.chances.insert(choice, Chances::fitted(bias.options(choice), &seen));
        }
        bias
    }

    fn options(&self, choice: Choice) -> usize {
        match choice {
            Choice::Length => self.stock.space.links.clone().count(),
            Choice::Probe => self.probes.len(),
            Choice::Primer(dims, _) => 2 * self.stock.primers.by_dims[&dims].len(),
            Choice::Steps(_) => self.stock.space.max_steps,
        }
    }

    /// The option that a relay took at each choice.
    fn choices(&self, relay: &[Gene]) -> Vec<(Choice, usize)> {
        let (stock, probe) = (self.stock, relay[relay.len() - 1].task);
        let dims = stock.dims(probe);
        let mut choices = vec![
            (Choice::Length, relay.len() - stock.space.links.start()),
            (Choice::Probe, self.first_probes[&dims] + stock.probes.place(probe)),
        ];
        for (back, gene) in relay.iter().rev().enumerate() {
            if back > 0 {
                let side = usize::from(stock.are_opposed(gene.task, probe));
                let option =
                    side * stock.primers.by_dims[&dims].len() + stock.primers.place(gene.task);
                choices.push((Choice::Primer(dims, back), option));
            }
            if back > 0 || !stock.space.has_standard_probe() {
                choices.push((Choice::Steps(back), gene.steps - 1));
            }
        }
        choices
    }

    pub fn draw(&self, random: &mut Pcg64Mcg) -> Vec<Gene> {
        let (stock, pick) = (self.stock, random.random::<f64>());
        let strength = usize::from(pick >= BLEND[0]) + usize::from(pick >= BLEND[0] + BLEND[1]);
        let mirrored = below(random, 2);
        let mut choose = |choice: Choice| match self.chances.get(&choice) {
            Some(chances) => chances.draw(strength, random),
            None => below(random, self.options(choice)),
        };
        let length = stock.space.links.start() + choose(Choice::Length);
        let probe = self.probes[choose(Choice::Probe)] + mirrored;
        let (dims, row) = (stock.dims(probe), &stock.primers.by_dims[&stock.dims(probe)]);
        let gene = |back: usize| {
            let test = if back == 0 {
                probe
            } else {
                let option = choose(Choice::Primer(dims, back));
                let test = row[option % row.len()];
                test + usize::from(stock.are_opposed(test, probe) != (option >= row.len()))
            };
            let standard = back == 0 && stock.space.has_standard_probe();
            let steps = if standard { STANDARD_STEPS } else { 1 + choose(Choice::Steps(back)) };
            Gene { task: test, steps, stream: 0, checkpoint: false }
        };
        let mut genes = (0..length).rev().map(gene).collect_vec();
        genes.iter_mut().for_each(|gene| gene.stream = stock.space.stream_for(gene.task, random));
        genes
    }

    /// A relay's uniform chance, over its chance of being drawn here.
    pub fn weight(&self, relay: &[Gene]) -> f64 {
        let choices = self.choices(relay);
        let ratio = |strength: usize| {
            let each = choices.iter().filter_map(|(choice, option)| {
                Some(self.chances.get(choice)?.ratio(strength, *option))
            });
            each.product::<f64>()
        };
        1.0 / BLEND.iter().enumerate().map(|(strength, share)| share * ratio(strength)).sum::<f64>()
    }
}
