//! A Python `Batch`. The engine asks lane by lane, and Python answers for all lanes at once.

use optgauntlet::{Batch, Error, Oracle, Result};

use crate::run::PythonRun;

#[derive(Clone, Copy)]
enum Question {
    EvalPoints,
    FiniteLanes,
    State,
}

pub struct PythonBatch {
    run: PythonRun,
    lanes: usize,
    has_eval_point: bool,
    /// The points whose evaluation points are asked for.
    x: Vec<f64>,
    /// Each question's answer, cleared whenever the state changes.
    answers: [Option<Vec<f64>>; 3],
}

impl PythonBatch {
    pub fn new(run: PythonRun, dims: usize, lanes: usize, has_eval_point: bool) -> Self {
        let x = vec![0.0; dims * lanes];
        Self { run, lanes, has_eval_point, x, answers: Default::default() }
    }

    /// Copies out one lane of an answer.
    fn ask(&mut self, question: Question, lane: usize, column: &mut [f64]) -> Result<()> {
        let known = &mut self.answers[question as usize];
        let table = match (known.take(), question) {
            (Some(table), _) => table,
            (_, Question::EvalPoints) => self.run.ask("eval_points", &[&self.x])?.1,
            (_, Question::FiniteLanes) => self.run.ask("finite_lanes", &[])?.1,
            (_, Question::State) => self.run.ask("state", &[])?.1,
        };
        copy_lane(known.insert(table), lane, self.lanes, column);
        Ok(())
    }

    fn change(&mut self, request: &str, numbers: &[f64]) -> Result<()> {
        self.answers = Default::default();
        self.run.ask(request, &[numbers]).map(drop)
    }
}

impl Batch for PythonBatch {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        let (dims, lanes) = (x.len() / self.lanes, self.lanes);
        let evaluate = |points: &[f64]| {
            let (mut point, mut slope) = (vec![0.0; dims], vec![0.0; dims]);
            let mut answers = vec![0.0; (1 + dims) * lanes];
            for lane in 0..lanes {
                copy_lane(points, lane, lanes, &mut point);
                answers[lane] = oracle.evaluate(lane, &point, &mut slope);
                let own = answers[lanes + lane..].iter_mut().step_by(lanes);
                own.zip(&slope).for_each(|(to, slope)| *to = *slope);
            }
            answers
        };
        self.answers = Default::default();
        self.x = self.run.ask_with("step", &[x, gradient], evaluate)?.1;
        x.iter_mut().zip(&self.x).for_each(|(x, moved)| *x = *moved);
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        if !self.has_eval_point {
            return Ok(());
        }
        for (known, given) in self.x[lane..].iter_mut().step_by(self.lanes).zip(&*point) {
            if known.to_bits() != given.to_bits() {
                (*known, self.answers[Question::EvalPoints as usize]) = (*given, None);
            }
        }
        self.ask(Question::EvalPoints, lane, point)
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        // An empty answer means that every lane is finite.
        let mut finite = [1.0];
        self.ask(Question::FiniteLanes, lane, &mut finite)?;
        Ok(finite != [0.0])
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        self.ask(Question::State, lane, state)
    }

    fn write(&mut self, _lane: usize, state: &[f64]) -> Result<()> {
        if self.lanes > 1 {
            return Err(Error::Invalid("only a lone run's state can be written".to_owned()));
        }
        self.change("write", state)
    }

    /// The lanes share one schedule.
    fn skip_schedule(&mut self, lane: usize, steps: usize) -> Result<()> {
        if lane == 0 { self.change(&format!("skip_schedule {steps}"), &[]) } else { Ok(()) }
    }

    fn checkpoint(&mut self, lane: usize) -> Result<()> {
        self.change(&format!("checkpoint {lane}"), &[])
    }
}

fn copy_lane(table: &[f64], lane: usize, lanes: usize, column: &mut [f64]) {
    let own = table.iter().skip(lane).step_by(lanes);
    column.iter_mut().zip(own).for_each(|(to, number)| *to = *number);
}
