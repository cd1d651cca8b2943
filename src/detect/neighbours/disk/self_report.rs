//! What a device says of itself: `failing-ssd`, `worn-ssd`, and the provider's word on its limits.

use std::time::Duration;

use super::counters::{DiskHealth, Smart};
use crate::model::{Advice, Cause, Finding, Moment};

const DEGRADED_RELIABILITY: u8 = 1 << 2;
const WARNINGS: [&str; 6] = [
    "is out of spare blocks",
    "warns of its temperature",
    "warns that its reliability is degraded",
    "has gone read-only",
    "has lost its power-loss protection",
    "has an unreliable persistent memory region",
];

/// A counter that is read only now and then, and matters while it keeps rising.
#[derive(Debug, Default)]
struct Rise {
    value: Option<u64>,
    rose: Option<Moment>,
}

impl Rise {
    fn observe(&mut self, now: Moment, value: Option<u64>, least: u64, lasts: Duration) -> bool {
        let earlier = std::mem::replace(&mut self.value, value);
        if value.zip(earlier).is_some_and(|(value, earlier)| value.saturating_sub(earlier) >= least)
        {
            self.rose = Some(now);
        }
        self.rose.is_some_and(|rose| now.since(rose) < lasts)
    }
}

#[derive(Debug, Default)]
pub(super) struct SelfReport {
    throttled: Rise,
    over_limit: Rise,
}

impl SelfReport {
    /// AWS counts the time that the node's own demand spent above its allowance.
    pub(super) fn is_over_limit(&mut self, now: Moment, health: &DiskHealth) -> bool {
        const LEAST_MICROS: u64 = 500_000;
        self.over_limit.observe(
            now,
            health.over_limit_micros,
            LEAST_MICROS,
            Duration::from_secs(12),
        )
    }

    pub(super) fn finding(
        &mut self,
        now: Moment,
        name: &str,
        health: &DiskHealth,
    ) -> Option<Finding> {
        // The page is read every 15 s. One short spell of heat must fade before it can breach.
        let seconds = health.smart.map(|smart| smart.throttled_seconds);
        let throttles = self.throttled.observe(now, seconds, 1, Duration::from_secs(20));
        let too_hot =
            health.celsius.zip(health.limit_celsius).is_some_and(|(is, limit)| is >= limit);
        let Smart { mut warnings, worn_percent, media_errors, .. } =
            health.smart.unwrap_or_default();
        let is_past_rating = worn_percent >= 100;
        // Many drives raise this warning on the day that they pass their rating, for that alone.
        if is_past_rating && media_errors == 0 {
            warnings &= !DEGRADED_RELIABILITY;
        }

        let warned = (0..).zip(WARNINGS).filter(|(bit, _)| warnings >> bit & 1 == 1);
        let mut faults: Vec<String> = warned.map(|(_, warning)| warning.to_owned()).collect();
        if faults.is_empty() && warnings != 0 {
            faults.push(format!("reports critical warning {warnings:#04x}"));
        }
        if throttles || too_hot || health.heat_alarm {
            let at = health.celsius.map_or(String::new(), |celsius| format!(" at {celsius:.0} °C"));
            faults.push(format!(
                "{}{at}",
                if throttles { "throttles on heat" } else { "is too hot" }
            ));
        }
        let (cause, advice) = match (faults.is_empty(), is_past_rating) {
            (false, _) => (Cause::FailingSsd, Advice::ReplaceFailingSsd),
            (true, true) => (Cause::WornSsd, Advice::PlanSsdReplacement),
            (true, false) => return None,
        };
        if is_past_rating {
            faults.push(format!("has used {worn_percent}% of its rated endurance"));
        }
        let message = format!("{name} {}.", faults.join(", and "));
        let mut finding = Finding::new(cause, name, faults.len() as f64, message).advising(advice);
        if let Some(celsius) = health.celsius {
            finding = finding.figure("temperature_celsius", celsius);
        }
        if let Some(smart) = health.smart {
            finding = finding
                .figure("critical_warning", smart.warnings.into())
                .figure("worn_ratio", smart.worn_ratio())
                .figure("spare_ratio", f64::from(smart.spare_percent) / 100.0)
                .figure("media_errors", smart.media_errors as f64);
        }
        Some(finding)
    }
}
