//! The line to a forked worker. Steps cross it without the interpreter, whose lock and overhead
//! would cost half as much again as the step.
//!
//! A message is its length, a tag and a body. `_workers/server.py` is the other end.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use optgauntlet::{Error, Result};
use pyo3::prelude::*;

use crate::batch::{Evaluate, Method, Transport};
use crate::failure::Stop;

const PICKLE: u8 = b'p';
const NUMBERS: u8 = b'n';
const EVALUATE: u8 = b'e';

#[pyclass(frozen, module = "optgauntlet._native")]
pub struct Line {
    stream: Mutex<BufReader<UnixStream>>,
    /// Our end, which a forked process must close.
    #[pyo3(get)]
    near: RawFd,
    /// The worker's end, which the caller owns.
    #[pyo3(get)]
    far: RawFd,
}

#[pymethods]
impl Line {
    #[new]
    fn new() -> io::Result<Self> {
        let (near, far) = UnixStream::pair()?;
        let (fd, reader) = (near.as_raw_fd(), BufReader::with_capacity(1 << 16, near));
        Ok(Self { stream: Mutex::new(reader), near: fd, far: far.into_raw_fd() })
    }

    /// Sends one pickle and returns another, which is empty if the worker has gone.
    fn ask(&self, py: Python, pickle: &[u8]) -> Vec<u8> {
        py.detach(|| self.exchange(PICKLE, pickle)).map(|(_, body)| body).unwrap_or_default()
    }
}

impl Line {
    fn exchange(&self, tag: u8, body: &[u8]) -> io::Result<(u8, Vec<u8>)> {
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        stream
            .get_mut()
            .write_all(&[&(body.len() as u64).to_le_bytes(), &[tag][..], body].concat())?;
        let mut header = [0; 9];
        stream.read_exact(&mut header)?;
        let [length @ .., tag] = header;
        let mut body = vec![0; u64::from_le_bytes(length) as usize];
        stream.read_exact(&mut body)?;
        Ok((tag, body))
    }
}

/// A batch in a worker, as Python's `_Handle` names it.
#[derive(FromPyObject)]
pub struct Address {
    line: Py<Line>,
    number: f64,
}

pub struct Remote {
    pub address: Address,
    pub handle: Py<PyAny>,
    pub stop: Stop,
}

fn bytes(parts: &[&[f64]]) -> Vec<u8> {
    let numbers: Vec<[u8; 8]> = parts.concat().into_iter().map(f64::to_ne_bytes).collect();
    numbers.into_flattened()
}

fn numbers(bytes: &[u8]) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect()
}

impl Transport for Remote {
    fn call(
        &self,
        method: Method,
        [first, second]: [&[f64]; 2],
        evaluate: Evaluate,
    ) -> Result<Vec<f64>> {
        let line = self.address.line.get();
        let mut request = bytes(&[&[method as u8 as f64, self.address.number], first, second]);
        loop {
            match line.exchange(NUMBERS, &request).unwrap_or_default() {
                (NUMBERS, body) => return Ok(numbers(&body)),
                (EVALUATE, body) => request = bytes(&[&evaluate(&numbers(&body))]),
                (_, body) => {
                    self.stop
                        .calling(|py| self.handle.call_method1(py, "fail", (body,)).map(drop))?;
                    return Err(Error::Interrupted);
                }
            }
        }
    }
}
