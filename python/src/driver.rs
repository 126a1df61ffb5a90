//! A Python `TensorRun`, as the driver of one optimizer on a model's tensors.

use std::ops::Range;

use bytemuck::cast_slice;
use optgauntlet::{Driver, Event, Oracle, Parameters, Result, bindings, to_json};

use crate::run::PythonRun;

pub struct PythonDriver {
    run: PythonRun,
    ranges: Vec<Range<usize>>,
    /// Where Python has the parameters. They are sent only if the caller has moved them since.
    x: Vec<f64>,
    /// Sent with each step, since a schedule changes it at each. None if the rate cannot be scaled.
    rate_factor: Option<f64>,
}

impl PythonDriver {
    pub fn build(run: PythonRun, parameters: &Parameters, x: &mut [f64]) -> Result<Self> {
        let (ability, built) = run.ask("build", &[x])?;
        let rate_factor = (ability == "scales_rate").then_some(1.0);
        let mut driver = Self { run, ranges: parameters.ranges(), x: Vec::new(), rate_factor };
        driver.arrive(built, x);
        Ok(driver)
    }

    fn if_moved<'a>(&self, x: &'a [f64]) -> &'a [f64] {
        if cast_slice::<_, u8>(x) == cast_slice::<_, u8>(&self.x) { &[] } else { x }
    }

    fn arrive(&mut self, position: Vec<f64>, x: &mut [f64]) {
        x.iter_mut().zip(&position).for_each(|(x, moved)| *x = *moved);
        self.x = position;
    }
}

impl Driver for PythonDriver {
    fn step(
        &mut self,
        x: &mut [f64],
        gradients: &[Option<&[f64]>],
        oracle: &mut dyn Oracle,
    ) -> Result<()> {
        let mut request = format!("step {:e}", self.rate_factor.unwrap_or(1.0));
        let mut gradient = vec![0.0; x.len()];
        for (index, (own, range)) in gradients.iter().zip(&self.ranges).enumerate() {
            match own {
                Some(own) => gradient[range.clone()].copy_from_slice(own),
                None => request += &format!(" {index}"),
            }
        }
        let evaluate = |point: &[f64]| {
            let mut answer = vec![0.0; 1 + point.len()];
            answer[0] = oracle.evaluate(0, point, &mut answer[1..]);
            answer
        };
        let moved = self.run.ask_with(&request, &[&gradient, self.if_moved(x)], evaluate)?.1;
        self.arrive(moved, x);
        Ok(())
    }

    fn apply(&mut self, x: &mut [f64], event: &Event) -> Result<bool> {
        if let Event::ScaleRate { factor } = *event {
            return Ok(self.rate_factor.as_mut().map(|own| *own = factor).is_some());
        }
        let (refusal, position) =
            self.run.ask(&format!("apply {}", to_json(event)), &[self.if_moved(x)])?;
        self.arrive(position, x);
        Ok(refusal.is_empty())
    }

    fn skip_schedule(&mut self, steps: usize) -> Result<()> {
        self.run.ask(&format!("skip_schedule {steps}"), &[]).map(drop)
    }

    fn scored_point(&mut self, x: &mut [f64]) -> Result<()> {
        let point = self.run.ask("eval_point", &[x])?.1;
        self.x = x.to_vec();
        x.iter_mut().zip(point).for_each(|(x, scored)| *x = scored);
        Ok(())
    }

    fn state(&mut self) -> Result<bindings::IndexMap<String, Vec<f64>>> {
        let (widths, numbers) = self.run.ask("state", &[])?;
        let (widths, mut numbers): (Vec<(String, usize)>, _) =
            (bindings::from_json(&widths)?, numbers.into_iter());
        Ok(widths.into_iter().map(|(name, n)| (name, numbers.by_ref().take(n).collect())).collect())
    }

    fn replace(&mut self, part: &str, numbers: &[f64]) -> Result<()> {
        self.run.ask(&format!("replace {part}"), &[numbers]).map(drop)
    }

    fn is_finite(&mut self) -> Result<bool> {
        Ok(self.run.ask("is_finite", &[])?.1 == [1.0])
    }

    fn stepped_groups(&mut self) -> Result<Vec<bool>> {
        Ok(self.run.ask("stepped_groups", &[])?.1.iter().map(|&flag| flag == 1.0).collect())
    }
}
