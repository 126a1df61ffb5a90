//! Runs plain loops with the widest vectors that this CPU has.

pub(crate) mod aligned;
pub(crate) mod block;
pub(crate) mod extent;

use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

static ARCH: LazyLock<Arch> =
    LazyLock::new(|| match std::env::var("OPTGAUNTLET_SIMD").as_deref() {
        Ok("off") => Arch::Scalar,
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        _ => Arch::new(),
    });

/// Compiles `work` once per instruction set and calls the best. Only code that is inlined gains, so
/// mark the closure and all that it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnOnce() -> R> WithSimd for Work<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            (self.0)()
        }
    }
    dispatch(Work(work))
}

/// The same for work that is written with explicit vectors.
#[inline(always)]
pub(crate) fn dispatch<W: WithSimd>(work: W) -> W::Output {
    ARCH.dispatch(work)
}

/// The same with vectors of at most so many bytes, which must be 32 or more.
#[inline(always)]
pub(crate) fn dispatch_within<W: WithSimd>(bytes: usize, work: W) -> W::Output {
    match (*ARCH, bytes) {
        #[cfg(target_arch = "x86_64")]
        (Arch::V4(wide), ..64) => Arch::V3(*wide),
        (widest, _) => widest,
    }
    .dispatch(work)
}
