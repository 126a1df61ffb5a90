//! Was it the optimizer's state? Plans the arms that train on from a user's checkpoint, and judges
//! their losses.

mod arm;
mod harm;

use indexmap::IndexMap;
use itertools::{Itertools, chain};
use serde::Serialize;

use self::arm::numbers;
pub use self::arm::{Arm, Checkpoint, Outcome};
use self::harm::{Baseline, STALLED, jumps};
use crate::Result;
use crate::adversary::shorter_memory;
use crate::chain::course::LEAST_SHARE;
use crate::error::ensure;
use crate::numeric::statistics::{mean, median_of};
use crate::numeric::text::{exact, rounded};

/// An arm that avoids this share of the harm avoids most of it.
pub(crate) const MOST: f64 = 0.6;
const NEARLY_ALL: f64 = 0.9;
const MOST_TENSORS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Cause {
    State,
    Data,
    Rate,
    None,
    Unclear,
}

/// What is wrong with the run as it is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Trouble {
    /// The batches on which its loss has first clearly risen, and has risen most.
    Harm {
        onset: usize,
        peak: usize,
    },
    Stall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    AsItIs,
    Unmoved,
    Fresh,
    Part,
    AllParts,
    Skip,
    LowerRate,
    OtherRepair,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Trained {
    pub name: String,
    pub losses: Vec<f64>,
    pub held_out: Option<f64>,
    /// The share of the harm or the stall that it avoids.
    pub avoids: Option<f64>,
    #[serde(skip)]
    pub role: Role,
    /// The mean distance of its tensors from the checkpoint at the end.
    #[serde(skip)]
    moved: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Diagnosis {
    pub cause: Cause,
    /// The parts of the state that carry the trouble, the chief one first.
    pub parts: Vec<String>,
    /// Those that had moved most when the harm began.
    pub tensors: Vec<String>,
    /// The names of the repairs' arms, the best first.
    pub repairs: Vec<String>,
    /// The batches on which the unmoved checkpoint's loss jumps, counted from 0.
    pub jumps: Vec<usize>,
    /// The run as it is, the unmoved checkpoint, and then the others.
    pub arms: Vec<Trained>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub trouble: Option<Trouble>,
}

impl Trained {
    pub fn is_a_repair(&self) -> bool {
        matches!(self.role, Role::Skip | Role::LowerRate | Role::OtherRepair)
    }
}

impl Diagnosis {
    pub fn of(checkpoint: &mut dyn Checkpoint) -> Result<Self> {
        let as_it_is = checkpoint.train(&Arm::named("as it is"))?;
        let steps = as_it_is.losses.len();
        let skipped = (0..steps).collect();
        let unmoved = checkpoint.train(&Arm { skipped, ..Arm::named("unmoved") })?;
        let (jumps, norms) = (jumps(&numbers(&unmoved.losses)), numbers(&unmoved.norms));
        ensure!(
            steps - jumps.len() >= 2,
            "the loss is not finite at the checkpoint itself; load an earlier one"
        );
        let mut diagnosis = Self {
            cause: Cause::None,
            parts: Vec::new(),
            tensors: Vec::new(),
            repairs: Vec::new(),
            jumps,
            arms: Vec::new(),
            notes: as_it_is.notes.clone(),
            trouble: None,
        };
        diagnosis.add("as it is", Role::AsItIs, &as_it_is);
        diagnosis.add("unmoved", Role::Unmoved, &unmoved);
        diagnosis.train(
            checkpoint,
            Role::Fresh,
            Arm { fresh: true, ..Arm::named("fresh state") },
        )?;
        diagnosis.trouble = diagnosis.find_trouble();
        if diagnosis.trouble.is_some() {
            diagnosis.replace_parts(checkpoint, &as_it_is)?;
        }
        if matches!(diagnosis.trouble, Some(Trouble::Stall)) && !diagnosis.is_held_back() {
            diagnosis.trouble = None;
        }
        if diagnosis.trouble.is_some() {
            diagnosis.try_repairs(checkpoint, &as_it_is.values, &norms)?;
        } else if !diagnosis.jumps.is_empty() {
            diagnosis.train(checkpoint, Role::Skip, diagnosis.skipping(&norms))?;
        }
        diagnosis.conclude(&as_it_is);
        Ok(diagnosis)
    }

    fn add(&mut self, name: &str, role: Role, outcome: &Outcome) {
        let ends = outcome.moves.last().into_iter().flat_map(|(_, moves)| moves.values());
        self.arms.push(Trained {
            name: name.to_owned(),
            losses: numbers(&outcome.losses),
            held_out: outcome.held_out,
            avoids: None,
            role,
            moved: mean(ends.map(|moved| moved.unwrap_or(f64::NAN))),
        });
    }

    fn train(&mut self, checkpoint: &mut dyn Checkpoint, role: Role, arm: Arm) -> Result<()> {
        let outcome = checkpoint.train(&arm)?;
        match &outcome.refusal {
            Some(why) => self.notes.push(format!("Not tried: {}, since {why}.", arm.name)),
            None => self.add(&arm.name, role, &outcome),
        }
        Ok(())
    }

    fn baseline(&self) -> Baseline {
        Baseline::new(&self.arms[1].losses, &self.jumps, &self.arms[0].losses)
    }

    /// The least lasting rise in the loss that can be told from noise.
    pub fn least_harm(&self) -> f64 {
        self.baseline().least_harm()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Trained> {
        self.arms.iter().filter(move |arm| arm.role == role)
    }

    fn find_trouble(&self) -> Option<Trouble> {
        let (baseline, own) = (self.baseline(), &self.arms[0]);
        if let Some(onset) = baseline.onset(&own.losses) {
            return Some(Trouble::Harm { onset, peak: baseline.peak(&own.losses) });
        }
        let fresh = self.with_role(Role::Fresh).next()?;
        // Whether that is a stall shows once other state has been tried.
        (own.moved < STALLED * fresh.moved).then_some(Trouble::Stall)
    }

    fn with_other_state(&self) -> impl Iterator<Item = &Trained> {
        self.arms.iter().filter(|arm| matches!(arm.role, Role::Fresh | Role::Part | Role::AllParts))
    }

    /// A slow pace that any state would have is the optimizer's own.
    fn is_held_back(&self) -> bool {
        let (baseline, own) = (self.baseline(), &self.arms[0].losses);
        self.with_other_state().any(|arm| baseline.lags(own, &arm.losses)) && self.blames_state()
    }

    /// The share of the trouble that an arm avoids. It is negative if the arm does worse.
    fn share(&self, arm: &Trained) -> Option<f64> {
        let (baseline, own) = (self.baseline(), &self.arms[0].losses);
        Some(match self.trouble? {
            Trouble::Harm { .. } => 1.0 - baseline.harm(&arm.losses) / baseline.harm(own),
            Trouble::Stall => {
                let gain = |arm: &Trained| baseline.progress(&arm.losses) - baseline.progress(own);
                let most = self.with_other_state().map(gain).fold(f64::MIN_POSITIVE, f64::max);
                (gain(arm) / most).min(1.0)
            }
        })
    }

    fn avoid_most(&self, role: Role) -> bool {
        self.with_role(role).any(|arm| self.share(arm) >= Some(MOST))
    }

    fn replace_parts(&mut self, checkpoint: &mut dyn Checkpoint, own: &Outcome) -> Result<()> {
        let ordinary = (0..own.losses.len()).filter(|batch| !self.jumps.contains(batch));
        let seen = ordinary.take((own.losses.len() / 2).clamp(5, 20)).collect_vec();
        let replacing = |name: &str, replaced| Arm {
            replaced,
            seen: seen.clone(),
            ..Arm::named(format!("new {name}"))
        };
        for part in own.parts.iter().chain(&own.scalars) {
            self.train(checkpoint, Role::Part, replacing(part, vec![part.clone()]))?;
        }
        if own.parts.len() > 1 && self.avoid_most(Role::Fresh) && !self.avoid_most(Role::Part) {
            self.train(checkpoint, Role::AllParts, replacing("parts, all", own.parts.clone()))?;
        }
        Ok(())
    }

    /// A fresh optimizer adapts faster than any old one, so it may ride out a bad batch or a high
    /// rate. The state is cleared if a sound one of the same age suffers as it does.
    fn blames_state(&self) -> bool {
        let is_the_only_part = self.with_role(Role::Part).count() == 1;
        let whole = if is_the_only_part { Role::Part } else { Role::AllParts };
        let mut shares = self.with_role(whole).filter_map(|arm| self.share(arm));
        let is_cleared = shares.any(|share| share.abs() < LEAST_SHARE);
        self.avoid_most(Role::Part) || (self.avoid_most(Role::Fresh) && !is_cleared)
    }

    fn try_repairs(
        &mut self,
        checkpoint: &mut dyn Checkpoint,
        values: &IndexMap<String, f64>,
        norms: &[f64],
    ) -> Result<()> {
        let steps = self.arms[0].losses.len();
        let memories = values.iter().filter_map(|(key, &own)| {
            let value = shorter_memory(key, own)?;
            let values = [(key.clone(), value)].into();
            Some(Arm { values, ..Arm::named(format!("{key}={}", exact(value))) })
        });
        let memories = memories.collect_vec();
        if memories.is_empty() {
            let why = "it shows no beta or momentum that could be lowered";
            self.notes.push(format!("Not tried: a shorter memory, since {why}."));
        }
        for arm in memories {
            self.train(checkpoint, Role::OtherRepair, arm)?;
        }
        // The other repairs only hold a run back.
        if matches!(self.trouble, Some(Trouble::Stall)) {
            return Ok(());
        }
        let usual = median_of(norms.iter().copied());
        let clip = Some(rounded(2.0 * usual, 2)).filter(|limit| limit.is_normal());
        let clipped =
            clip.map(|limit| Arm { clip, ..Arm::named(format!("clip={}", exact(limit))) });
        let warm = steps / 2;
        let rates = (1..=warm).map(|step| step as f64 / warm as f64).collect();
        let warmed = Arm { rates, ..Arm::named(format!("warmup={warm}")) };
        for arm in chain!(clipped, [warmed]) {
            self.train(checkpoint, Role::OtherRepair, arm)?;
        }
        self.train(checkpoint, Role::Skip, self.skipping(norms))?;
        for divisor in [10, 100, 1_000] {
            let rates = vec![1.0 / f64::from(divisor); steps];
            let slower = Arm { rates, ..Arm::named(format!("lr/{divisor}")) };
            self.train(checkpoint, Role::LowerRate, slower)?;
            if self.blames_state() || self.blames_data() || self.avoid_most(Role::LowerRate) {
                break;
            }
        }
        Ok(())
    }

    /// The worst batches are those on which the loss or the gradient jumps, or else the steepest.
    fn skipping(&self, norms: &[f64]) -> Arm {
        let mut skipped = chain!(self.jumps.clone(), jumps(norms)).sorted().dedup().collect_vec();
        if skipped.is_empty() {
            skipped.extend(norms.iter().position_max_by(|a, b| a.total_cmp(b)));
        }
        Arm { name: format!("skip {}", batches(&skipped)), skipped, ..Arm::default() }
    }

    fn blames_data(&self) -> bool {
        let could_be_the_cause = |&jump: &usize| match self.trouble {
            Some(Trouble::Harm { onset, .. }) => jump <= onset,
            _ => true,
        };
        self.jumps.iter().any(could_be_the_cause) || self.avoid_most(Role::Skip)
    }

    fn conclude(&mut self, as_it_is: &Outcome) {
        let was_state_tried = self.with_role(Role::Fresh).next().is_some();
        self.cause = match self.trouble {
            // Some other state may happen to ride out a bad batch better.
            _ if !self.jumps.is_empty() && self.avoid_most(Role::Skip) => Cause::Data,
            _ if self.blames_state() => Cause::State,
            _ if self.blames_data() => Cause::Data,
            _ if was_state_tried && self.avoid_most(Role::LowerRate) => Cause::Rate,
            None => Cause::None,
            Some(_) => Cause::Unclear,
        };
        for index in 2..self.arms.len() {
            self.arms[index].avoids = self.share(&self.arms[index]);
        }
        // Among arms that avoid as much, the one that learns most comes first.
        let baseline = self.baseline();
        let merit = |arm: &Trained| {
            ((20.0 * arm.avoids.unwrap_or(0.0)).round() as i64, baseline.progress(&arm.losses))
        };
        let ranked = self.arms.iter().sorted_by(|a, b| {
            let (a, b) = (merit(a), merit(b));
            b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
        });
        let ranked = ranked.collect_vec();
        self.repairs =
            ranked.iter().filter(|arm| arm.is_a_repair()).map(|arm| arm.name.clone()).collect();
        let carriers = ranked.iter().filter(|arm| {
            self.cause == Cause::State && arm.role == Role::Part && arm.avoids >= Some(LEAST_SHARE)
        });
        // Once one part explains nearly all, another only helps as any brake would.
        let carriers = carriers.take_while_inclusive(|arm| arm.avoids < Some(NEARLY_ALL));
        self.parts = carriers.map(|arm| arm.name["new ".len()..].to_owned()).collect();
        let until = match self.trouble {
            Some(Trouble::Harm { onset, .. }) => onset,
            _ => usize::MAX,
        };
        let moves = as_it_is.moves.iter().find_or_last(|(steps, _)| *steps >= until);
        let moves = moves.into_iter().flat_map(|(_, moves)| moves);
        let size = |moved: &Option<f64>| moved.unwrap_or(f64::INFINITY);
        let furthest = moves.sorted_by(|a, b| size(b.1).total_cmp(&size(a.1)));
        self.tensors = furthest.take(MOST_TENSORS).map(|(name, _)| name.clone()).collect();
    }
}

/// As "batch 7", "batches 7, 9" or "batches 7 to 19".
pub(crate) fn batches(numbers: &[usize]) -> String {
    let stretches = numbers.chunk_by(|a, b| b - a == 1).map(|stretch| match stretch {
        [first, _, .., last] => format!("{first} to {last}"),
        few => few.iter().join(", "),
    });
    format!("batch{} {}", if numbers.len() == 1 { "" } else { "es" }, stretches.format(", "))
}
