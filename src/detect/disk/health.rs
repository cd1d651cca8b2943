//! What a device says of itself: `failing-ssd`, and the provider's word on its limits.

use std::time::Duration;

use crate::{
    detect::counters::{Health, Smart},
    model::{Cause, Finding, Moment},
};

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
    pub(super) fn is_over_limit(&mut self, now: Moment, health: &Health) -> bool {
        const LEAST_MICROS: u64 = 500_000;
        self.over_limit.observe(
            now,
            health.over_limit_micros,
            LEAST_MICROS,
            Duration::from_secs(12),
        )
    }

    pub(super) fn failure(&mut self, now: Moment, name: &str, health: &Health) -> Option<Finding> {
        // The page is read every 15 s. One short spell of heat must fade before it can breach.
        let seconds = health.smart.map(|smart| smart.throttled_seconds);
        let throttles = self.throttled.observe(now, seconds, 1, Duration::from_secs(20));
        let too_hot =
            health.celsius.zip(health.limit_celsius).is_some_and(|(is, limit)| is >= limit);
        let Smart { warnings, worn_percent, .. } = health.smart.unwrap_or_default();

        let warned = (0..).zip(WARNINGS).filter(|(bit, _)| warnings >> bit & 1 == 1);
        let mut faults: Vec<String> = warned.map(|(_, warning)| warning.to_owned()).collect();
        if faults.is_empty() && warnings != 0 {
            faults.push(format!("reports critical warning {warnings:#04x}"));
        }
        if worn_percent >= 100 {
            faults.push(format!("has used {worn_percent}% of its rated endurance"));
        }
        if throttles || too_hot || health.heat_alarm {
            let at = health.celsius.map_or(String::new(), |celsius| format!(" at {celsius:.0} °C"));
            faults.push(format!(
                "{}{at}",
                if throttles { "throttles on heat" } else { "is too hot" }
            ));
        }
        if faults.is_empty() {
            return None;
        }
        let message = format!("{name} {}.", faults.join(", and "));
        let mut finding = Finding::new(Cause::FailingSsd, name, faults.len() as f64, message)
            .advising("Save what is on it, and replace the node.");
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
