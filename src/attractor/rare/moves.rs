//! Small random changes to a relay. Each is as likely as the change that undoes it, so relays that
//! were uniform among those past some level stay so when changes that fall short of it are refused.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::rows::Stock;
use crate::adversary::Gene;
use crate::numeric::sampler::below;

/// A place below `count`, within about an eighth of that from `from`. The ends are joined.
fn near(random: &mut Pcg64Mcg, from: usize, count: usize) -> usize {
    let stride = (1 + below(random, count.div_ceil(8))) % count;
    (from + if random.random() { stride } else { count - stride }) % count
}

impl Stock<'_> {
    /// None if the relay stays as it is.
    pub fn changed(&self, relay: &[Gene], random: &mut Pcg64Mcg) -> Option<Vec<Gene>> {
        let mut genes = relay.to_vec();
        for _ in 0..=below(random, 3) {
            self.change(&mut genes, random);
        }
        (genes != relay).then_some(genes)
    }

    fn change(&self, genes: &mut Vec<Gene>, random: &mut Pcg64Mcg) {
        let (length, last, most_steps) = (genes.len(), genes.len() - 1, self.space.max_steps);
        let link = below(random, length);
        let timed = below(random, length - usize::from(self.space.has_standard_probe()));
        match below(random, 10) {
            0 | 1 => genes[link] = self.with_other_test(genes[link], link == last, false, random),
            2 | 3 => genes[link] = self.with_other_test(genes[link], link == last, true, random),
            4 => genes[last] = self.with_other_test(genes[last], true, true, random),
            5 => genes[timed].steps = 1 + below(random, most_steps),
            6 => genes[timed].steps = 1 + near(random, genes[timed].steps - 1, most_steps),
            7 if length < *self.space.links.end() => {
                let model = Gene { steps: 1 + below(random, most_steps), ..genes[link] };
                genes.insert(link, self.with_other_test(model, false, false, random));
            }
            8 if length > *self.space.links.start() => drop(genes.remove(below(random, last))),
            9 if link < last => genes[..=link].iter_mut().for_each(|gene| gene.task ^= 1),
            9 => genes[timed].stream = self.space.stream_for(genes[timed].task, random),
            _ => {}
        }
    }

    /// A test that is `alike` is near in its row and faces the same way. Any other is uniform.
    fn with_other_test(
        &self,
        gene: Gene,
        is_probe: bool,
        alike: bool,
        random: &mut Pcg64Mcg,
    ) -> Gene {
        let rows = if is_probe { &self.probes } else { &self.primers };
        let row = &rows.by_dims[&self.dims(gene.task)];
        let test = if alike {
            let test = row[near(random, rows.place(gene.task), row.len())];
            test + usize::from(self.are_opposed(test, gene.task))
        } else {
            row[below(random, row.len())] + below(random, 2)
        };
        Gene { task: test, stream: self.space.stream_for(test, random), ..gene }
    }
}
