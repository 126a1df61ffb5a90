//! A diagnosis in a few lines, as a figure and as a page.

use askama::Template;
use itertools::{Itertools, chain};

use super::chart::{Axis, Chart, Ink, figure};
use super::{Files, rendered};
use crate::diagnosis::{Cause, Diagnosis, MOST, Role, Trained, Trouble, batches};
use crate::numeric::statistics::median_of;
use crate::numeric::text::{brief, counted, exact, rounded};
use crate::{Result, json};

#[derive(Template)]
#[template(path = "diagnosis.html")]
struct Page {
    lines: Vec<String>,
    charts: Vec<Chart>,
    rows: Vec<Vec<String>>,
}

fn avoided(arm: &Trained) -> String {
    match arm.avoids {
        Some(share @ 0.005..) => format!("{:.0}%", 100.0 * share),
        Some(..-0.25) => "worse".to_owned(),
        Some(_) => "none".to_owned(),
        None => String::new(),
    }
}

impl Diagnosis {
    fn named(&self, name: &str) -> impl Iterator<Item = &Trained> {
        self.arms.iter().filter(move |arm| arm.name == name)
    }

    fn verdict(&self) -> &'static str {
        match (self.cause, self.trouble) {
            (Cause::State, _) => "The optimizer's state is to blame.",
            (Cause::Data, None) => {
                "Some batches stand out, and training on them did no clear harm."
            }
            (Cause::Data, _) if self.jumps.is_empty() => {
                "Skipping the steepest batches avoids most of the harm."
            }
            (Cause::Data, _) => "Some batches are bad, whatever the optimizer does.",
            (Cause::Rate, _) => "A lower rate avoids most of the harm.",
            (Cause::None, _) => "No harm, jump or stall was seen.",
            (Cause::Unclear, _) => "The arms cannot tell what did the harm.",
        }
    }

    fn trouble_seen(&self) -> String {
        let [own, unmoved] = [0, 1].map(|arm| &self.arms[arm].losses);
        match self.trouble {
            None => format!(
                "A lasting rise in the loss of under {} could not be told from noise.",
                exact(rounded(self.least_harm(), 2))
            ),
            Some(Trouble::Harm { onset, peak }) => format!(
                "As it is, the loss has risen by batch {onset}. On batch {peak} it is {}, where the unmoved checkpoint's is {}.",
                if own[peak].is_finite() { brief(own[peak]) } else { "not finite".to_owned() },
                brief(unmoved[peak])
            ),
            Some(Trouble::Stall) => {
                "As it is, the run stalls: it hardly moves, where other state lowers the loss."
                    .to_owned()
            }
        }
    }

    fn jumps_seen(&self) -> Option<String> {
        let unmoved = &self.arms[1].losses;
        let highest = self.jumps.iter().map(|&batch| unmoved[batch]).reduce(f64::max)?;
        let ordinary = (0..unmoved.len()).filter(|batch| !self.jumps.contains(batch));
        Some(format!(
            "The unmoved checkpoint's loss jumps on {} (counted from 0), to {} from about {}.",
            batches(&self.jumps),
            if highest.is_finite() { brief(highest) } else { "NaN or infinity".to_owned() },
            brief(median_of(ordinary.map(|batch| unmoved[batch])))
        ))
    }

    fn state_seen(&self) -> Option<String> {
        let noun = if let Trouble::Stall = self.trouble? { "stall" } else { "harm" };
        let fresh = self.with_role(Role::Fresh).map(|arm| match arm.avoids {
            Some(0.005..) => format!("Fresh state avoids {} of the {noun}.", avoided(arm)),
            _ => "Fresh state does not help.".to_owned(),
        });
        let carriers = self.parts.iter().flat_map(|part| {
            let arm = self.named(&format!("new {part}")).next()?;
            Some(format!("`{part}` carries {} of the {noun}.", avoided(arm)))
        });
        let has_helped = self.with_role(Role::Fresh).any(|arm| arm.avoids >= Some(MOST));
        let remark = match self.cause {
            Cause::State if self.parts.is_empty() => Some("No one part was found to carry it."),
            Cause::State => None,
            _ => has_helped.then_some("But a sound state of the same age suffers as yours does."),
        };
        Some(chain!(fresh, carriers, remark.map(String::from)).join(" "))
    }

    /// The verdict comes first.
    pub(crate) fn lines(&self) -> Vec<String> {
        let tensors = self.tensors.iter().take(3).map(|name| format!("`{name}`")).join(", ");
        let is_harmed = matches!(self.trouble, Some(Trouble::Harm { .. }));
        let repairs = self.repairs.iter().flat_map(|name| self.named(name));
        let repairs = repairs.filter(|arm| arm.avoids.is_some());
        let repairs = repairs.map(|arm| format!("{} ({})", arm.name, avoided(arm))).join(", ");
        let steps = counted(self.arms[0].losses.len(), "step");
        let scope =
            format!("It saw only the {steps} after the checkpoint, and not what led to it.");
        let lines = chain!(
            [format!("Cause: {}. {}", self.cause, self.verdict()), self.trouble_seen()],
            self.jumps_seen(),
            self.state_seen(),
            is_harmed.then(|| format!("Moved most by then: {tensors}.")),
            (!repairs.is_empty())
                .then(|| format!("Repairs, with the share that each avoids: {repairs}.")),
            self.notes.iter().cloned(),
            [scope],
        );
        lines.filter(|line| !line.is_empty()).collect()
    }

    fn chart(&self, of_repairs: bool) -> Chart {
        let unmoved = &self.arms[1].losses;
        let all = self.arms.iter().flat_map(|arm| &arm.losses);
        let (lowest, usual) = (all.copied().fold(f64::MAX, f64::min), median_of(unmoved.clone()));
        let losses = match lowest > 0.0 {
            true => Axis::log("loss").capped(0.0, 1e4 * usual),
            false => Axis::linear("loss").capped(lowest, usual + 100.0 * (usual - lowest)),
        };
        let title = if of_repairs { "With each repair" } else { "With other state" };
        let points = |arm: &Trained| {
            (0..).zip(&arm.losses).map(|(at, &loss)| [f64::from(at), loss]).collect_vec()
        };
        let chart = Chart::new(title, Axis::linear("batch after the checkpoint"), losses)
            .dashed(&self.arms[1].name, Ink::Muted, points(&self.arms[1]))
            .line(&self.arms[0].name, Ink::Text, points(&self.arms[0]));
        let shown = self.arms[2..].iter().filter(|arm| arm.is_a_repair() == of_repairs);
        shown.enumerate().fold(chart, |chart, (index, arm)| match index {
            ..6 => chart.line(&arm.name, Ink::Series(index), points(arm)),
            _ => chart.dashed(&arm.name, Ink::Series(index), points(arm)),
        })
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let has_held_out = self.arms[1].held_out.is_some();
        let row = |arm: &Trained| {
            let highest = arm.losses.iter().copied().fold(f64::MIN, f64::max);
            let last = arm.losses.last().copied().unwrap_or(f64::NAN);
            let held_out = has_held_out.then(|| brief(arm.held_out.unwrap_or(f64::NAN)));
            chain!([arm.name.clone(), avoided(arm), brief(highest), brief(last)], held_out)
                .collect()
        };
        let header = ["arm", "avoids", "highest loss", "last loss", "held-out loss"];
        let header = header[..4 + usize::from(has_held_out)].iter().map(|&title| title.to_owned());
        chain!([header.collect()], self.arms.iter().map(row)).collect()
    }

    pub(crate) fn files(&self) -> Result<Files> {
        let charts = chain!([false], (!self.repairs.is_empty()).then_some(true));
        let charts = charts.map(|of_repairs| self.chart(of_repairs)).collect_vec();
        let title = format!("Training on from the checkpoint (cause: {})", self.cause);
        let files = [
            ("diagnosis.svg", figure(&title, &charts)),
            ("diagnosis.html", rendered(&Page { lines: self.lines(), charts, rows: self.rows() })?),
            ("diagnosis.json", json::to_text(self)),
        ];
        Ok(files.map(|(name, text)| (name.to_owned(), text.into_bytes())).into())
    }
}
