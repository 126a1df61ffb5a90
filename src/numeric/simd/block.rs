//! A fixed number of neighbouring lanes, which the compiler keeps in vector registers.

use super::aligned::LINE;

/// Four of the widest vectors, whose chains of operations then overlap.
pub(crate) const BLOCK: usize = 4 * LINE;

/// `std::array::from_fn`, which is not always inlined and would then not be vectorised.
#[inline(always)]
pub(crate) fn each<const N: usize>(mut number: impl FnMut(usize) -> f64) -> [f64; N] {
    let mut block = [0.0; N];
    for (lane, own) in block.iter_mut().enumerate() {
        *own = number(lane);
    }
    block
}

#[inline(always)]
pub(crate) fn load<const N: usize>(numbers: &[f64], first: usize) -> [f64; N] {
    let mut block = [0.0; N];
    block.copy_from_slice(&numbers[first..][..N]);
    block
}

#[inline(always)]
pub(crate) fn store<const N: usize>(numbers: &mut [f64], first: usize, block: [f64; N]) {
    numbers[first..][..N].copy_from_slice(&block);
}

/// Without an early exit, which would not be vectorised.
#[inline(always)]
pub(crate) fn any<const N: usize>(block: &[f64; N], holds: impl Fn(f64) -> bool) -> bool {
    let mut found = false;
    for &number in block {
        found |= holds(number);
    }
    found
}
