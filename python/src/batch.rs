//! A Python `Batch`. The engine asks lane by lane, and Python answers for all lanes at once.

use optgauntlet::{Batch, Error, Oracle, Result};

/// The methods of Python's `Batch`, in the order that `_workers/server.py` has them.
#[derive(Clone, Copy)]
pub enum Method {
    Step,
    EvalPoints,
    FiniteLanes,
    State,
    Write,
    Checkpoint,
    SetRateFactor,
}

/// Gives each lane's loss sample, and then the gradients, at some points.
pub type Evaluate<'a> = &'a mut dyn FnMut(&[f64]) -> Vec<f64>;

/// Reaches a Python `Batch`, wherever it is.
pub trait Transport {
    fn call(&self, method: Method, arguments: [&[f64]; 2], evaluate: Evaluate) -> Result<Vec<f64>>;
}

pub struct PythonBatch {
    transport: Box<dyn Transport>,
    lanes: usize,
    has_eval_point: bool,
    /// The points whose evaluation points are asked for.
    x: Vec<f64>,
    /// Each method's cached answer, cleared whenever the state changes.
    answers: [Option<Vec<f64>>; 4],
}

impl PythonBatch {
    pub fn new(
        transport: Box<dyn Transport>,
        (dims, lanes): (usize, usize),
        has_eval_point: bool,
    ) -> Self {
        let x = vec![0.0; dims * lanes];
        Self { transport, lanes, has_eval_point, x, answers: Default::default() }
    }

    /// Copies out one lane of a method's answer.
    fn ask(&mut self, method: Method, lane: usize, column: &mut [f64]) -> Result<()> {
        let known = &mut self.answers[method as usize];
        let given: &[f64] = if matches!(method, Method::EvalPoints) { &self.x } else { &[] };
        let table = match known.take() {
            Some(table) => table,
            None => self.transport.call(method, [given, &[]], &mut |_| Vec::new())?,
        };
        copy_lane(known.insert(table), lane, self.lanes, column);
        Ok(())
    }

    fn change(&mut self, method: Method, numbers: &[f64]) -> Result<()> {
        self.answers = Default::default();
        self.transport.call(method, [numbers, &[]], &mut |_| Vec::new()).map(drop)
    }
}

impl Batch for PythonBatch {
    fn step(&mut self, x: &mut [f64], gradient: &[f64], oracle: &mut dyn Oracle) -> Result<()> {
        let (dims, lanes) = (x.len() / self.lanes, self.lanes);
        let mut evaluate = |points: &[f64]| {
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
        self.x = self.transport.call(Method::Step, [x, gradient], &mut evaluate)?;
        x.iter_mut().zip(&self.x).for_each(|(x, moved)| *x = *moved);
        Ok(())
    }

    fn scored_point(&mut self, lane: usize, point: &mut [f64]) -> Result<()> {
        if !self.has_eval_point {
            return Ok(());
        }
        for (known, given) in self.x[lane..].iter_mut().step_by(self.lanes).zip(&*point) {
            if known.to_bits() != given.to_bits() {
                (*known, self.answers[Method::EvalPoints as usize]) = (*given, None);
            }
        }
        self.ask(Method::EvalPoints, lane, point)
    }

    fn is_finite(&mut self, lane: usize) -> Result<bool> {
        // An empty answer means that every lane is finite.
        let mut finite = [1.0];
        self.ask(Method::FiniteLanes, lane, &mut finite)?;
        Ok(finite != [0.0])
    }

    fn read(&mut self, lane: usize, state: &mut [f64]) -> Result<()> {
        self.ask(Method::State, lane, state)
    }

    fn write(&mut self, _lane: usize, state: &[f64]) -> Result<()> {
        if self.lanes > 1 {
            return Err(Error::Invalid("only a lone run's state can be written".to_owned()));
        }
        self.change(Method::Write, state)
    }

    fn set_rate_factor(&mut self, factor: f64) -> Result<bool> {
        let answer =
            self.transport.call(Method::SetRateFactor, [&[factor], &[]], &mut |_| Vec::new());
        Ok(!answer?.is_empty())
    }

    fn checkpoint(&mut self, lane: usize) -> Result<()> {
        self.change(Method::Checkpoint, &[lane as f64])
    }
}

fn copy_lane(table: &[f64], lane: usize, lanes: usize, column: &mut [f64]) {
    let own = table.iter().skip(lane).step_by(lanes);
    column.iter_mut().zip(own).for_each(|(to, number)| *to = *number);
}

pub fn bytes(parts: &[&[f64]]) -> Vec<u8> {
    let numbers: Vec<[u8; 8]> = parts.concat().into_iter().map(f64::to_ne_bytes).collect();
    numbers.into_flattened()
}

pub fn numbers(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
}
