//! A program that wakes about five times a second to do some work, for at most an hour.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use nix::time::{ClockId, clock_gettime};

/// Until this thread has had so much CPU time.
pub(crate) fn compute(work: Duration) {
    let used = || Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap());
    let until = used() + work;
    while used() < until {}
}

pub(crate) fn run(work: Duration) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_hours(1) {
        compute(work);
        sleep(Duration::from_millis(fastrand::u64(100..300)));
    }
}
