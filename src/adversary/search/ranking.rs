//! What a search keeps of the chains that it has tried.
//!
//! Chains rank by the probe's score and by how far it was thrown back, since a probe that recovers
//! gives no warning in its score.

use itertools::Itertools;

use super::Search;
use crate::Result;
use crate::adversary::archive::Entry;
use crate::adversary::confirm;
use crate::adversary::space::{Gene, SearchSpace};
use crate::adversary::trial::Trial;
use crate::chain::Seeds;

/// A noisy chain is run again on other draws before it may rank among this many worst.
const TRUSTED_RANKS: usize = 12;

impl Search<'_> {
    pub(super) fn rank(
        &mut self,
        (chains, mut trials): (Vec<Vec<Gene>>, Vec<Trial>),
    ) -> Result<()> {
        let before = self.tried;
        self.tried += chains.len();
        for (genes, trial) in chains.iter().zip(&trials) {
            let probe = genes[genes.len() - 1].task;
            let SearchSpace { judge, usable, .. } = self.space;
            let abilities = judge.setup.abilities();
            let by_place = match judge.rules.trains {
                // Undisturbed training may diverge only once a schedule has raised the rate.
                true => abilities.scheduled && genes.iter().all(|gene| usable[gene.task].may_probe),
                false => !abilities.starts_alike() && !self.space.is_random(genes),
            };
            if trial.control_failed
                && by_place
                && self.options.failure.description().includes_lone_divergence
                && !self.fails_elsewhere.iter().any(|known| known / 2 == probe / 2)
            {
                self.fails_elsewhere.push(probe);
            }
        }
        for (genes, trial) in chains.iter().zip(&mut trials) {
            trial.margin = self.space.urgency(&genes[genes.len() - 1], trial.margin);
        }
        self.discount_luck(&chains, &mut trials)?;

        if let Some(index) = trials.iter().position(|trial| trial.failed) {
            let noisy = self.space.is_random(&chains[index]);
            self.first_failure.get_or_insert(if noisy { self.tried } else { before + index + 1 });
        }
        let telling =
            trials.iter().filter(|trial| trial.margin < f64::INFINITY).map(|trial| trial.score);
        let failure = self.options.failure;
        self.worst = self
            .worst
            .into_iter()
            .chain(telling)
            .min_by(|&a, &b| failure.margin(a).total_cmp(&failure.margin(b)));

        let entry = |(genes, trial): (Vec<Gene>, &Trial)| Entry {
            genes,
            margin: trial.margin,
            state_cell: trial.state_cell,
            children: 0,
        };
        let failing = chains.iter().zip(&trials).filter(|(_, trial)| trial.failed);
        self.counterexamples.merge(failing.map(|(genes, trial)| entry((genes.clone(), trial))));
        let bar = self.setbacks.full_bar().min(0.0);
        let thrown = chains.iter().zip(&trials).filter(|(genes, trial)| {
            -trial.setback < bar && trial.margin < f64::INFINITY && !self.space.is_random(genes)
        });
        let thrown = thrown
            .map(|(genes, trial)| Entry { margin: -trial.setback, ..entry((genes.clone(), trial)) })
            .collect_vec();
        self.setbacks.merge(thrown);
        let bar = self.archive.full_bar();
        self.archive.merge(
            chains.into_iter().zip(&trials).filter(|(_, trial)| trial.margin < bar).map(entry),
        );
        Ok(())
    }

    /// Among many noisy chains some look bad by luck. The worst are run again on other draws and
    /// ranked by those, and only one that is confirmed counts as failing.
    fn discount_luck(&mut self, chains: &[Vec<Gene>], trials: &mut [Trial]) -> Result<()> {
        let (judge, bar) = (&self.space.judge, self.archive.bar(TRUSTED_RANKS));
        let most_confirmations = judge.setup.abilities().pace.budgets().search.confirmations;
        let only_failures = judge.tactics().retested_failures;
        let suspects = (0..chains.len()).filter(|&index| {
            self.space.is_random(&chains[index])
                && (trials[index].failed || trials[index].margin < bar && only_failures.is_none())
        });
        let suspects = suspects
            .sorted_by(|&a, &b| trials[a].margin.total_cmp(&trials[b].margin))
            .collect_vec();
        let Some(&first) = suspects.first() else { return Ok(()) };
        let seeds = Seeds::Retest.count(judge, &self.space.chain(&chains[first]).links);
        let affordable = (self.budget - self.tried) / seeds;
        let most = only_failures.unwrap_or(chains.len().div_ceil(4 * seeds));
        let (retested, others) = suspects.split_at(suspects.len().min(most).min(affordable));
        for &index in others {
            trials[index] = Trial { margin: f64::INFINITY, failed: false, ..trials[index] };
        }
        let links =
            retested.iter().map(|&index| self.space.chain(&chains[index]).links).collect_vec();
        self.tried += retested.len() * seeds;
        for ((&index, links), retest) in
            retested.iter().zip(&links).zip(confirm::retest(judge, &links)?)
        {
            let trial = &mut trials[index];
            let margin = self.space.urgency(&chains[index][links.len() - 1], retest.margin);
            let is_news =
                margin < self.counterexamples.bar(1) && self.confirmations < most_confirmations;
            trial.failed &= retest.is_promising && is_news;
            if trial.failed {
                self.confirmations += 1;
                trial.failed = confirm::would_hold(judge, &[links])?[0];
            }
            trial.margin = margin;
            if !trial.failed {
                trial.score = retest.score;
            }
        }
        Ok(())
    }
}
