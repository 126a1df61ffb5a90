//! Buffers that begin on a cache line, so that no vector load or store straddles two.

use std::ops::{Deref, DerefMut, Range};

/// How many numbers fill a cache line, and the widest vector.
pub(crate) const LINE: usize = 8;

/// Longer buffers begin on a multiple of this many numbers, as the columns of a rule's state do. A
/// load then never waits for a recent store whose address merely ends in the same 12 bits.
pub(crate) const COLUMN: usize = 64;

#[derive(Default)]
pub(crate) struct Aligned {
    store: Vec<f64>,
    used: Range<usize>,
}

impl Aligned {
    pub fn filled(value: f64, length: usize) -> Self {
        let unit = if length < COLUMN { LINE } else { COLUMN };
        let store = vec![value; length + unit];
        let first = store.as_ptr().align_offset(unit * size_of::<f64>()).min(unit);
        Self { store, used: first..first + length }
    }

    /// Leaves the contents unspecified.
    #[inline(always)]
    pub fn set_length(&mut self, length: usize) {
        if self.used.start + length <= self.store.len() {
            self.used.end = self.used.start + length;
        } else {
            *self = Self::filled(0.0, length);
        }
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.store[self.used.clone()]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.store[self.used.clone()]
    }
}
