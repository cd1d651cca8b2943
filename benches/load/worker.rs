//! A program that wakes about five times a second to do some work, for at most an hour.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use nix::time::{ClockId, clock_gettime};

pub(crate) fn run(work: Duration) {
    let used = || Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap());
    let start = Instant::now();
    while start.elapsed() < Duration::from_hours(1) {
        let until = used() + work;
        while used() < until {}
        sleep(Duration::from_millis(fastrand::u64(100..300)));
    }
}
