//! How late a sample is, where the agent has no excuse of its own. The machine may have stood still.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::timing::RunQueueWait;

/// It belongs to the thread that samples.
#[derive(Debug)]
pub(super) struct Punctuality {
    last_sample: Instant,
    wait: RunQueueWait,
    /// Somebody stopped the process, and has let it go on.
    was_continued: Arc<AtomicBool>,
}

impl Punctuality {
    /// `None` where the kernel has no scheduler statistics.
    pub(super) fn start() -> Option<Self> {
        let (wait, was_continued) = (RunQueueWait::start()?, Arc::default());
        signal_hook::flag::register(signal_hook::consts::SIGCONT, Arc::clone(&was_continued))
            .ok()?;
        Some(Self { last_sample: Instant::now(), wait, was_continued })
    }

    pub(super) fn delay(&mut self, interval: Duration) -> Option<Duration> {
        let now = Instant::now();
        let span = now - std::mem::replace(&mut self.last_sample, now);
        let waited = self.wait.since_last()?;
        if self.was_continued.swap(false, Relaxed) {
            return Some(Duration::ZERO);
        }
        // In whole milliseconds, which a recording holds exactly.
        Some(Duration::from_millis(span.saturating_sub(interval + waited).as_millis() as u64))
    }
}
