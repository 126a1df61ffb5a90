//! Holds margins to the doses that were asked for, and to those of a baseline.

use indexmap::IndexMap;
use itertools::Itertools;

use super::Gate;
use crate::certificate::{Certificate, CertifyOptions, StoredCertificate};
use crate::numeric::text::exact;
use crate::report::margins::{dose, less_to_lose};
use crate::{ComparedMargins, Stress, to_json};

impl Gate {
    pub(super) fn require_margins(
        &mut self,
        measured: &ComparedMargins,
        at_least: &IndexMap<Stress, f64>,
    ) {
        for (stress, &least) in at_least {
            let Some(margin) = measured.own.margins.get(stress) else {
                let network = &measured.own.network;
                self.faults
                    .push(format!("It has no {stress} margin: it does not train {network}."));
                continue;
            };
            let is_met = margin.dose >= least && !margin.at_most;
            let relation = match (is_met, margin.at_least || margin.at_most) {
                (true, _) => "which meets",
                (false, true) => "which does not show",
                (false, false) => "under",
            };
            // To two digits, a margin that just misses would read as the dose itself.
            let size =
                if margin.at_least || margin.at_most { dose(margin) } else { exact(margin.dose) };
            if is_met { &mut self.remarks } else { &mut self.faults }.push(format!(
                "Its {stress} margin is {size}, {relation} the {} that --at-least asks for.",
                exact(least)
            ));
        }
        self.remarks.extend(less_to_lose(measured).filter(|_| !at_least.is_empty()));
    }

    pub(super) fn compare_margins(
        &mut self,
        new: &Certificate,
        old: &StoredCertificate,
        options: &CertifyOptions,
    ) {
        let mut skip =
            |why: &str| self.remarks.push(format!("Not compared: margins, since {why}."));
        let (now, before) = match (&new.margins, &old.under_stress) {
            (Some(now), Some(before)) if !old.margins.is_empty() => (&now.own, before),
            (None, None) => return,
            _ if old.margins.is_empty() => return skip("the baseline has none"),
            _ if !options.training => return skip("training was left out"),
            _ => {
                return self
                    .faults
                    .push("The baseline's margins could not be measured.".to_owned());
            }
        };
        if (&now.network, now.steps) != (&before.network, before.steps) {
            let run = format!("{} steps on {}", before.steps, before.network);
            return skip(&format!("the baseline's are for {run}"));
        }
        if old.settings["seed"] != to_json(&new.settings.seed) {
            return skip("the baseline has another seed");
        }
        if !now.trains {
            return self.faults.push(format!("It no longer trains {}.", now.network));
        }
        let (mut both, mut one) = (Vec::new(), Vec::new());
        for stress in now.margins.keys().chain(old.margins.keys()).unique() {
            let Some((now, before)) = now.margins.get(stress).zip(old.margins.get(stress)) else {
                one.push(stress);
                continue;
            };
            both.push(stress);
            if before.is_clearly_above(now) {
                let (before, now) = (dose(before), dose(now));
                self.faults.push(format!("Its {stress} margin fell from {before} to {now}."));
            }
        }
        let lists =
            [(both, "Compared", ""), (one, "Not compared", ", which only one of the two has")];
        for (stresses, what, why) in lists.iter().filter(|(stresses, ..)| !stresses.is_empty()) {
            self.remarks
                .push(format!("{what}: margins for {}{why}.", stresses.iter().format(", ")));
        }
    }
}
