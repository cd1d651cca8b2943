//! Says when to sample.

use std::{
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::{Interest, unix::AsyncFd};

use crate::model::Moment;

/// A tick that is later than this shifts the following ones, so that no interval is short.
const PUNCTUAL: Duration = Duration::from_millis(5);

/// The kernel's timer, since tokio's wakes twice for a wait of a second, and waking is most of an
/// agent's cost. The first tick comes at once, and missed ones are not made up for.
#[derive(Debug)]
pub(crate) struct Ticker {
    period: Duration,
    start: Instant,
    due: Instant,
    timer: TimerFd,
    expiry: AsyncFd<OwnedFd>,
}

impl Ticker {
    pub(crate) fn every(period: Duration) -> Result<Self> {
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC);
        let timer = timer.context("cannot make a timer")?;
        let expiry = timer.as_fd().try_clone_to_owned()?;
        #[expect(deprecated, reason = "it is unsound only for a descriptor that it does not own")]
        let expiry = AsyncFd::with_interest(expiry, Interest::READABLE)?;
        let start = Instant::now();
        Ok(Self { period, start, due: start, timer, expiry })
    }

    /// From the tick after the next.
    pub(crate) fn set_period(&mut self, period: Duration) {
        self.period = period;
    }

    /// In whole milliseconds, which a recording holds exactly. It may be cancelled.
    pub(crate) async fn tick(&mut self) -> Moment {
        loop {
            // Zero would stop the timer. Even a tick that is overdue lets other work have a turn.
            let wait = (self.due - Instant::now()).max(Duration::from_nanos(1));
            let set = self.timer.set(Expiration::OneShot(wait.into()), TimerSetTimeFlags::empty());
            set.expect("a timer takes any wait that a config can name");
            self.expiry.readable().await.expect("the runtime is running").clear_ready();
            let now = Instant::now();
            if now >= self.due {
                self.due = if now - self.due <= PUNCTUAL { self.due } else { now } + self.period;
                let millis = (now - self.start).as_millis();
                return Moment::START + Duration::from_millis(millis as u64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_millis(40);

    #[tokio::test]
    async fn no_interval_is_short_after_a_stall_or_a_cancelled_wait() {
        let mut ticker = Ticker::every(PERIOD).unwrap();
        ticker.tick().await;
        std::thread::sleep(PERIOD.mul_f64(3.7));
        let late = ticker.tick().await;
        assert!(futures::FutureExt::now_or_never(ticker.tick()).is_none());
        assert!(ticker.tick().await.since(late) >= PERIOD);
    }
}
