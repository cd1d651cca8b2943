//! Kernels before mid-2024 lose busy time: the start of a request drops the time since the last
//! event, even while a slow one is outstanding. The in-flight count shows what they lost.

use super::rates::IoWork;

const SAMPLES: u32 = 10;
/// So many samples may catch a request by chance, beyond the disk's busy share.
const BY_CHANCE: u32 = 2;

/// One bit for each of the last samples: whether it caught a request in flight.
#[derive(Debug, Default)]
pub(super) struct BusyClock(u32);

impl BusyClock {
    /// `work` with no less busy time than the last samples have shown.
    pub(super) fn corrected(&mut self, work: IoWork, has_requests_in_flight: bool) -> IoWork {
        self.0 = (self.0 << 1 | u32::from(has_requests_in_flight)) % (1 << SAMPLES);
        let share = f64::from(self.0.count_ones().saturating_sub(BY_CHANCE)) / f64::from(SAMPLES);
        let at_least = (share * work.span).min(work.wait());
        IoWork { busy_time: work.busy_time.max(at_least), ..work }
    }
}
