//! `host-pauses`: the whole machine stood still, as for a live migration.

use std::time::Duration;

use crate::{
    detect::{
        Assessment, Rates, Window,
        assessment::Loss,
        detector::{Detector, Sample},
    },
    model::{Advice, Cause, Finding, Gauge, Health, Moment, Reading, Signal},
};

/// Shorter gaps are steal.
const SHORTEST: f64 = 0.5;
/// A pause is booked as lost over at least so many seconds, as other causes are over their window.
/// One that recurs as often is then a steady fault.
const BOOKED_OVER: f64 = 10.0;
/// Long enough for a scrape to see it.
const FINDING_STANDS: Duration = Duration::from_secs(15);
const WELL_AFTER: Duration = Duration::from_mins(1);

#[derive(Debug, Default)]
pub(super) struct PauseDetector {
    /// Context switches a second, in the samples that came on time.
    activity: Window<f64, 30>,
    /// The length of each.
    recent: Window<f64, 180>,
    /// The share of time that each pause costs, and for how many seconds more.
    unbooked: Vec<(f64, f64)>,
    latest: Option<(Moment, Finding)>,
    has_just_resumed: bool,
}

impl Detector for PauseDetector {
    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let Sample { now, rates, .. } = *sample;
        let span = rates.span.as_secs_f64();
        seen.note_signal(Signal::Pauses, rates.delay.is_some());
        seen.pause = self.pause_in(rates);
        // A request that was in flight is booked when it ends, which may be in the next sample.
        let follows_one = std::mem::replace(&mut self.has_just_resumed, seen.pause.is_some());
        seen.masks.is_spoiled_by_a_pause = seen.pause.is_some() || follows_one;
        if !seen.masks.is_spoiled_by_a_pause && span > 0.0 {
            self.activity.advance(now, rates.cpu.context_switches.map(|it| it as f64 / span));
        }

        self.recent.advance(now, seen.pause);
        if let Some(seconds) = seen.pause {
            let over = span.max(BOOKED_OVER);
            self.unbooked.push((seconds / over, over));
            self.latest = Some((now, self.finding(seconds)));
        }
        let lost = self.book(span);
        if let Some((then, finding)) = &self.latest {
            seen.signals.readings.push(Reading::of(Gauge::Paused, lost));
            if now.since(*then) < FINDING_STANDS {
                seen.findings.push(finding.clone());
            }
            if lost > 0.0 {
                seen.losses.push(Loss { finding: finding.clone(), ratio: Some(lost) });
            }
        }
        let has_gone_on =
            self.latest.as_ref().is_none_or(|(then, _)| now.since(*then) >= WELL_AFTER);
        if sample.episode_of(Cause::HostPauses).is_some() && rates.delay.is_some() && has_gone_on {
            seen.health = Health::Well;
        }
    }
}

impl PauseDetector {
    /// Its length in seconds.
    fn pause_in(&self, rates: &Rates) -> Option<f64> {
        let span = rates.span.as_secs_f64();
        let delay = rates.delay?.as_secs_f64().min(span);
        if delay < SHORTEST {
            return None;
        }
        // If only the agent was held up, as by a freezer or by swap, the rest went on working.
        let mut usual: Vec<_> = self.activity.iter().copied().collect();
        usual.sort_by(f64::total_cmp);
        let seconds_of_work = rates.cpu.context_switches? as f64 / usual.get(usual.len() / 2)?;
        // It began some time before the sample was due.
        let before_it_was_due = (span - delay).min(1.0) / 2.0;
        (seconds_of_work < span - delay / 3.0).then_some(delay + before_it_was_due)
    }

    /// Returns the share of these seconds that counts as lost.
    fn book(&mut self, span: f64) -> f64 {
        let mut lost = 0.0;
        self.unbooked.retain_mut(|(share, left)| {
            lost += *share * left.min(span);
            *left -= span;
            *left > 0.0
        });
        if span > 0.0 { (lost / span).min(1.0) } else { 0.0 }
    }

    fn finding(&self, seconds: f64) -> Finding {
        let pauses = self.recent.iter().count();
        let (others, advice) = match pauses {
            ..=2 => (String::new(), Advice::AwaitMorePauses),
            _ => (format!(", which makes {pauses} pauses in three minutes"), Advice::LeaveHost),
        };
        let message = format!("The whole machine stood still for about {seconds:.1} s{others}.");
        Finding::new(Cause::HostPauses, "cpu", seconds / SHORTEST, message)
            .figure("pause_seconds", seconds)
            .figure("recent_pauses", pauses as f64)
            .advising(advice)
    }
}
