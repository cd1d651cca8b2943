//! Three tiny loops whose time tells how fast this host runs the same instructions.
//!
//! Each takes under 0.1 ms, and is timed as a whole. A host that interrupts its guest many times in
//! a millisecond slows programs, but makes no timer late, so that has to show here. The times are
//! compared between releases: a loop that is changed needs a gauge of another name.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use crate::detect::LoopTimes;

const STEPS: u32 = 40_000;

pub(super) fn time_loops(times_memory: bool) -> LoopTimes {
    LoopTimes {
        clock_ns: nanos_for_each(STEPS, time(|| dependent_multiplications(black_box(STEPS)))),
        core_ns: nanos_for_each(STEPS, time(|| independent_operations(black_box(STEPS)))),
        memory_ns: if times_memory { memory::time_loads() } else { None },
    }
}

fn time(work: impl FnOnce() -> u64) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

/// To three decimals, which keeps a recording short.
fn nanos_for_each(steps: u32, all: Duration) -> f64 {
    (all.as_nanos() as f64 / f64::from(steps) * 1e3).round() / 1e3
}

#[inline(never)]
fn dependent_multiplications(steps: u32) -> u64 {
    let mut value = black_box(3_u64);
    for _ in 0..steps {
        value = value.wrapping_mul(value).wrapping_add(1);
        value = value.wrapping_mul(value).wrapping_add(1);
    }
    value
}

/// Each lane differs from the next, so that the compiler cannot join them into vectors.
#[inline(never)]
#[expect(clippy::many_single_char_names, reason = "they are registers, and mean nothing")]
fn independent_operations(steps: u32) -> u64 {
    let [mut a, mut b, mut c, mut d, mut e, mut f, x, y] = black_box([1_u64, 2, 3, 4, 5, 6, 7, 8]);
    for _ in 0..steps {
        a = (a.wrapping_add(x) ^ y).wrapping_add(y) ^ x;
        b = ((b ^ x).wrapping_add(y) ^ y).wrapping_sub(x);
        c = (c.wrapping_sub(x) ^ y).wrapping_add(x) ^ x;
        d = ((d ^ y).wrapping_sub(y) ^ x).wrapping_add(x);
        e = (e.wrapping_add(y) ^ x).wrapping_sub(x) ^ y;
        f = ((f ^ x).wrapping_sub(x) ^ y).wrapping_sub(y);
    }
    a ^ b ^ c ^ d ^ e ^ f
}

/// The lines are flushed first. Whether they were still in a cache would depend on the node's own work.
#[cfg(target_arch = "x86_64")]
mod memory {
    use std::{
        arch::x86_64::{_mm_clflush, _mm_mfence},
        hint::black_box,
    };

    use super::{nanos_for_each, time};

    const LINES: usize = 128;
    const ROUNDS: usize = 4;
    /// Too far apart for a prefetcher to fetch one with another.
    const WORDS_BETWEEN_LINES: usize = 2048 / size_of::<usize>();

    #[expect(clippy::unnecessary_wraps, reason = "other processors have no answer")]
    pub(super) fn time_loads() -> Option<f64> {
        let mut order: Vec<_> = (0..LINES).map(|line| line * WORDS_BETWEEN_LINES).collect();
        fastrand::shuffle(&mut order);
        let mut ring = vec![0; LINES * WORDS_BETWEEN_LINES];
        for (&from, &to) in order.iter().zip(order.iter().cycle().skip(1)) {
            ring[from] = to;
        }
        let round = |_| {
            flush(order.iter().map(|&at| &ring[at]));
            time(|| (0..black_box(LINES)).fold(0, |at, _| ring[at]) as u64)
        };
        Some(nanos_for_each((ROUNDS * LINES) as u32, (0..ROUNDS).map(round).sum()))
    }

    #[expect(unsafe_code, reason = "there is no other way to take a line out of the caches")]
    fn flush<'a>(words: impl Iterator<Item = &'a usize>) {
        for word in words {
            // SAFETY: it points at a live value, which a flush does not change. All x86-64 has SSE2.
            unsafe { _mm_clflush(std::ptr::from_ref(word).cast()) };
        }
        // SAFETY: all x86-64 has SSE2.
        unsafe { _mm_mfence() };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod memory {
    pub(super) fn time_loads() -> Option<f64> {
        None
    }
}
