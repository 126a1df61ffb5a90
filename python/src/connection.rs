//! The socket connection to a forked worker. Steps are sent without entering the interpreter,
//! whose lock and overhead would add half to their cost.
//!
//! A message is its length, a tag and a body. `_workers/server.py` is the other end.

use std::io::{self, BufReader, Read, Write};
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;

use optgauntlet::{Error, Result};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::batch::{Evaluate, Method, Transport, bytes, numbers};
use crate::failure::Stop;

const PICKLE: u8 = b'p';
const NUMBERS: u8 = b'n';
const EVALUATE: u8 = b'e';

#[pyclass(frozen, module = "optgauntlet._native")]
pub struct Connection {
    stream: Mutex<BufReader<UnixStream>>,

    /// The worker's end, which the caller owns.
    #[pyo3(get)]
    worker_fd: RawFd,
}

#[pymethods]
impl Connection {
    #[new]
    fn new() -> io::Result<Self> {
        let (parent, worker) = UnixStream::pair()?;
        let worker_fd = worker.into_raw_fd();
        let stream = Mutex::new(BufReader::with_capacity(1 << 16, parent));
        Ok(Self { stream, worker_fd })
    }

    /// Sends one pickle and returns another, which is empty if the worker has gone.
    fn request(&self, py: Python, pickle: &[u8]) -> Vec<u8> {
        py.detach(|| self.exchange(PICKLE, pickle)).map(|(_, body)| body).unwrap_or_default()
    }
}

impl Connection {
    fn exchange(&self, tag: u8, body: &[u8]) -> io::Result<(u8, Vec<u8>)> {
        let mut stream = self.stream.lock();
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

/// A batch in a worker, read from Python's `_RemoteBatch`.
#[derive(FromPyObject)]
pub struct Address {
    connection: Py<Connection>,
    number: f64,
}

pub struct Remote {
    pub address: Address,
    pub handle: Py<PyAny>,
    pub stop: Stop,
}

impl Transport for Remote {
    fn call(
        &self,
        method: Method,
        [first, second]: [&[f64]; 2],
        evaluate: Evaluate,
    ) -> Result<Vec<f64>> {
        let connection = self.address.connection.get();
        let mut request = bytes(&[&[method as u8 as f64, self.address.number], first, second]);
        loop {
            match connection.exchange(NUMBERS, &request).unwrap_or_default() {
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
