//! Buffers that begin on a cache line, so that no vector load or store straddles two.

use std::ops::{Deref, DerefMut, Range};

/// How many numbers fill a cache line, and the widest vector.
pub(crate) const LINE: usize = 8;

#[derive(Default)]
pub(crate) struct Aligned {
    store: Vec<f64>,
    used: Range<usize>,
}

impl Aligned {
    pub fn filled(value: f64, length: usize) -> Self {
        let store = vec![value; length + LINE];
        let first = store.as_ptr().align_offset(LINE * size_of::<f64>()).min(LINE);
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
