//! The socket connection to a worker. Steps are sent without entering the interpreter, whose lock
//! and overhead would add half to their cost.
//!
//! A message is a tag, the number of a run, two lengths, a text and a body.
//! `_workers/server.py` is the other end.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::run::{Evaluate, Reply};

const PICKLE: u8 = b'p';
const NUMBERS: u8 = b'n';
const EVALUATE: u8 = b'e';
const BEAT: u8 = b'b';
/// Waiting is counted in these, so that time for which this process is suspended does not count.
const PAUSE: Duration = Duration::from_millis(100);

#[pyclass(frozen, module = "optgauntlet._native")]
pub struct Connection {
    stream: UnixStream,
    reader: Mutex<BufReader<UnixStream>>,

    /// The worker's end, which the caller owns.
    #[pyo3(get)]
    worker_fd: RawFd,
}

/// Anything but a run's reply.
pub enum Other {
    Pickle(Vec<u8>),
    Died,
    Hung,
    Signal(PyErr),
}

impl Other {
    /// As `Worker.unpack` takes it.
    pub fn for_python(self) -> PyResult<Option<Vec<u8>>> {
        match self {
            Self::Pickle(pickle) => Ok(Some(pickle)),
            Self::Died => Ok(Some(Vec::new())),
            Self::Hung => Ok(None),
            Self::Signal(error) => Err(error),
        }
    }
}

#[pymethods]
impl Connection {
    #[new]
    fn new() -> io::Result<Self> {
        let (stream, worker) = UnixStream::pair()?;
        stream.set_read_timeout(Some(PAUSE))?;
        let reader = Mutex::new(BufReader::with_capacity(1 << 16, stream.try_clone()?));
        Ok(Self { stream, reader, worker_fd: worker.into_raw_fd() })
    }

    /// Sends one pickle, and waits for another while the worker is never silent for `limit` seconds.
    fn request(&self, py: Python, pickle: &[u8], limit: f64) -> PyResult<Option<Vec<u8>>> {
        let reply = py.detach(|| self.exchange(PICKLE, (0, limit), "", &[pickle], &mut |_| vec![]));
        reply.err().unwrap_or(Other::Died).for_python()
    }

    fn shut_down(&self) {
        // It fails only if the worker has gone already.
        let _ = self.stream.shutdown(Shutdown::Both);
    }
}

impl Connection {
    pub fn call(
        &self,
        (run, limit): (i64, f64),
        text: &str,
        body: &[&[u8]],
        evaluate: Evaluate,
    ) -> Result<Reply, Other> {
        let reply = self.exchange(NUMBERS, (run, limit), text, body, evaluate);
        // The answer that is still to come must not be taken for that of a later request.
        reply.inspect_err(|other| {
            if matches!(other, Other::Signal(_)) {
                self.shut_down();
            }
        })
    }

    fn exchange(
        &self,
        tag: u8,
        (run, limit): (i64, f64),
        text: &str,
        body: &[&[u8]],
        evaluate: Evaluate,
    ) -> Result<Reply, Other> {
        let reader = &mut *self.reader.lock();
        self.send(tag, run, text, body)?;
        loop {
            let header = read(reader, 25, limit)?;
            let length = |at| header[at..].first_chunk().map_or(0, |&own| u64::from_le_bytes(own));
            let text = read(reader, length(9) as usize, limit)?;
            let body = read(reader, length(17) as usize, limit)?;
            match header[0] {
                NUMBERS => return Ok((String::from_utf8_lossy(&text).into_owned(), body)),
                EVALUATE => self.send(NUMBERS, run, "", &[&evaluate(&body)])?,
                BEAT => {}
                _ => return Err(Other::Pickle(body)),
            }
        }
    }

    fn send(&self, tag: u8, run: i64, text: &str, body: &[&[u8]]) -> Result<(), Other> {
        let size = body.iter().map(|part| part.len()).sum();
        let [words, size] = [text.len(), size].map(|length| (length as u64).to_le_bytes());
        let head = [&[tag][..], &run.to_le_bytes(), &words, &size, text.as_bytes()];
        (&self.stream).write_all(&[&head, body].concat().concat()).map_err(|_| Other::Died)
    }
}

fn read(reader: &mut impl Read, size: usize, limit: f64) -> Result<Vec<u8>, Other> {
    let (mut bytes, mut filled, mut waited) = (vec![0; size], 0, Duration::ZERO);
    while filled < size {
        match reader.read(&mut bytes[filled..]).map_err(|error| error.kind()) {
            Ok(count @ 1..) => filled += count,
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                Python::attach(|py| py.check_signals()).map_err(Other::Signal)?;
                waited += PAUSE;
                if waited.as_secs_f64() > limit {
                    return Err(Other::Hung);
                }
            }
            _ => return Err(Other::Died),
        }
    }
    Ok(bytes)
}
