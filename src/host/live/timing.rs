//! Two ways to feel the hypervisor directly: sleeping, and spinning.
//!
//! Both leave out the thread's wait on this kernel's own run queue. The scheduler books the time
//! that a cgroup is throttled as such a wait, so the agent's own CPU limit is left out with it.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    sync::{Arc, Mutex, PoisonError, Weak},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::detect::counters::{Burst, Lateness};

/// Five a second: in a guest each costs about 45 µs. Random, so as never to lock onto a host's tick.
const NAP_MICROS: std::ops::Range<u64> = 100_000..300_000;
/// A longer one is a pause of the whole machine, which must not outweigh all the others.
const LATEST_COUNTED: Duration = Duration::from_millis(20);
const BURST: Duration = Duration::from_millis(500);
/// An interrupt takes less.
const SHORTEST_GAP: Duration = Duration::from_micros(250);

/// This thread's time spent runnable but not running.
struct RunQueueWait(File);

impl RunQueueWait {
    fn open() -> Option<Self> {
        File::open("/proc/thread-self/schedstat").ok().map(Self)
    }

    fn read(&self) -> Option<Duration> {
        let mut text = [0; 64];
        let length = self.0.read_at(&mut text, 0).ok()?;
        let mut fields = str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace().skip(1);
        let waited = Duration::from_nanos(fields.next()?.parse().ok()?);
        // With accounting off, a running thread is said never to have had a turn.
        (fields.next()? != "0").then_some(waited)
    }

    /// Returns what `work` returns, with the wait that fell within it.
    fn during<T>(&self, work: impl FnOnce() -> T) -> Option<(T, Duration)> {
        let before = self.read()?;
        let result = work();
        Some((result, self.read()?.saturating_sub(before)))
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
        let sum = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        (Arc::weak_count(&self.0) > 0).then_some(sum)
    }
}

fn keep_napping(sum: &Weak<Mutex<Lateness>>) -> Option<()> {
    let wait = RunQueueWait::open()?;
    loop {
        let nap = Duration::from_micros(fastrand::u64(NAP_MICROS));
        let (slept, waited) = wait.during(|| {
            let start = Instant::now();
            thread::sleep(nap);
            start.elapsed()
        })?;
        let seconds = slept.saturating_sub(nap + waited).min(LATEST_COUNTED).as_secs_f64();
        let sum = sum.upgrade()?;
        let mut sum = sum.lock().ok()?;
        *sum = *sum + Lateness { wakeups: 1.0, seconds };
    }
}

/// Spins on one CPU for half a second, and adds up the gaps in its own progress.
pub(super) fn start_burst() -> Option<JoinHandle<Option<Burst>>> {
    let burst = || {
        let ((took, gaps), waited) = RunQueueWait::open()?.during(spin)?;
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
