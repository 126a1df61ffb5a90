//! The first screen, cut to what a terminal shows at a glance.

use std::path::Path;

use itertools::{Itertools, chain};

use super::{Answer, Summary};
use crate::certificate::Stage;
use crate::report::prose;

/// Of 300, five are left for the line that says where the report is.
const MOST_WORDS: usize = 295;
/// These settle the first answers, which are printed at once, each after the time so far and left.
const TOLD_EARLY: [Stage; 3] = [Stage::Check, Stage::Training, Stage::Margins];
const WORDS_OF_TIME: usize = 6;

fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

impl Answer {
    fn line(&self) -> String {
        format!("{} {}", self.question, self.verdict)
    }
}

impl Summary<'_> {
    /// The answer that a stage has just settled, if any.
    pub fn news(&self, stage: &Stage) -> Option<String> {
        Some(self.answers[TOLD_EARLY.iter().position(|own| own == stage)?].line())
    }

    fn gate(&self) -> String {
        self.certificate.gate.as_ref().map_or(String::new(), prose::gate)
    }

    /// For one of several optimizers.
    pub fn verdicts(&self) -> String {
        let lines = self.answers.iter().map(|answer| format!("  {}\n", answer.line()));
        format!("{}\n{}{}", self.certificate.optimizer, lines.format(""), self.gate())
    }

    /// Points are kept in order of importance while they fit. `page` is where they link to.
    pub fn for_terminal(&self, page: Option<&Path>) -> String {
        let mut lines = Vec::new();
        for answer in &self.answers {
            lines.push((0, format!("\n{}", answer.line())));
            lines.extend(answer.points.iter().enumerate().map(|(index, point)| {
                let link = page.zip(point.anchor.as_ref());
                let link = link.map(|(page, anchor)| format!(" [{}#{anchor}]", page.display()));
                let rank = if point.is_essential { 1 } else { 2 + index };
                (rank, format!("  {}{}", point.text, link.unwrap_or_default()))
            }));
        }
        lines.extend(self.certificate.notes.iter().map(|note| (3, format!("\n{note}"))));
        let (head, gate) =
            (chain!([&self.certificate.optimizer], &self.partial).join("\n"), self.gate());
        let early = TOLD_EARLY.iter().filter_map(|stage| self.news(stage));
        let early: usize = early.map(|line| WORDS_OF_TIME + words(&line)).sum();
        let mut room = MOST_WORDS.saturating_sub(early + words(&head) + words(&gate));
        let ranked = lines.iter().enumerate().sorted_by_key(|(_, (rank, _))| rank);
        let kept = ranked.filter(|(_, (rank, line))| {
            let fits = *rank == 0 || words(line) <= room;
            room = room.saturating_sub(if fits { words(line) } else { 0 });
            fits
        });
        let kept = kept.sorted_by_key(|(place, _)| *place).map(|(_, (_, line))| line);
        format!("{head}\n{}\n\n{gate}", kept.format("\n"))
    }
}
