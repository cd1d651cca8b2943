//! Two ways to feel the hypervisor directly: sleeping, and spinning.
//!
//! Both leave out the thread's wait on this kernel's own run queue. The scheduler books the time
//! that a cgroup is throttled as such a wait, so the agent's own CPU limit is left out with it.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::detect::{Burst, LATEST_COUNTED, Lateness};

/// Three a second: in an idle guest each costs about 95 µs. Random, so as never to lock onto a tick.
const NAP_MICROS: std::ops::Range<u64> = 235_000..435_000;
const BURST: Duration = Duration::from_millis(500);
/// An interrupt takes less.
const SHORTEST_GAP: Duration = Duration::from_micros(250);

/// This thread's time spent runnable but not running.
#[derive(Debug)]
pub(super) struct RunQueueWait {
    schedstat: File,
    so_far: Duration,
}

impl RunQueueWait {
    pub(super) fn start() -> Option<Self> {
        let schedstat = File::open("/proc/thread-self/schedstat").ok()?;
        let mut wait = Self { schedstat, so_far: Duration::ZERO };
        wait.since_last().map(|_| wait)
    }

    pub(super) fn since_last(&mut self) -> Option<Duration> {
        let mut text = [0; 64];
        let length = self.schedstat.read_at(&mut text, 0).ok()?;
        let mut fields = str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace().skip(1);
        let so_far = Duration::from_nanos(fields.next()?.parse().ok()?);
        let earlier = std::mem::replace(&mut self.so_far, so_far);
        // With accounting off, a running thread is said never to have had a turn.
        (fields.next()? != "0").then_some(so_far.saturating_sub(earlier))
    }
}

/// The thread ends after this is dropped.
#[derive(Debug)]
pub(crate) struct Sleeper(Arc<Mutex<Lateness>>);

impl Sleeper {
    pub(crate) fn start() -> Self {
        let sum = Arc::default();
        let shared = Arc::downgrade(&sum);
        let _ =
            thread::Builder::new().name("probe".to_owned()).spawn(move || keep_napping(&shared));
        Self(sum)
    }

    /// Since the last call. `None` where the kernel has no scheduler statistics.
    pub(crate) fn take(&self) -> Option<Lateness> {
        let sum = std::mem::take(&mut *self.0.lock());
        (Arc::weak_count(&self.0) > 0).then_some(sum)
    }
}

fn keep_napping(sum: &Weak<Mutex<Lateness>>) -> Option<()> {
    let mut wait = RunQueueWait::start()?;
    loop {
        let nap = Duration::from_micros(fastrand::u64(NAP_MICROS));
        let start = Instant::now();
        thread::sleep(nap);
        let (slept, waited) = (start.elapsed(), wait.since_last()?);
        let seconds = slept.saturating_sub(nap + waited).min(LATEST_COUNTED).as_secs_f64();
        let sum = sum.upgrade()?;
        let mut sum = sum.lock();
        *sum = *sum + Lateness { wakeups: 1.0, seconds };
    }
}

/// Spins on one CPU for half a second, and adds up the gaps in its own progress.
pub(super) fn start_burst() -> Option<JoinHandle<Option<Burst>>> {
    let burst = || {
        let mut wait = RunQueueWait::start()?;
        let ((took, gaps), waited) = (spin(), wait.since_last()?);
        let net = |time: Duration| time.saturating_sub(waited).as_secs_f64();
        Some(Burst { asked: net(took), lost: net(gaps) })
    };
    thread::Builder::new().name("burst".to_owned()).spawn(burst).ok()
}

fn spin() -> (Duration, Duration) {
    let start = Instant::now();
    let (mut last, mut gaps) = (start, Duration::ZERO);
    while last - start < BURST {
        let now = Instant::now();
        if now - last >= SHORTEST_GAP {
            gaps += now - last;
        }
        last = now;
    }
    (last - start, gaps)
}
