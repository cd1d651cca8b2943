//! What pods have lost, in words for their owner.

use crate::{
    history::Exposure,
    model::{
        Cause,
        text::{age, clock, count, percent, some_of, utc},
    },
};

/// For an Event. `exposures` are of one node and one cause.
pub(crate) fn loss_in_words(exposures: &[&Exposure], now: i64) -> String {
    let Some(first @ Exposure { node, cause, .. }) = exposures.first() else {
        return String::new();
    };
    let names: Vec<_> = exposures.iter().filter_map(|it| it.pod.rsplit('/').next()).collect();
    let who = match names[..] {
        [name] => format!("Pod {name}"),
        _ => format!("{} ({})", count(names.len(), "pod"), some_of(&names)),
    };
    let began = exposures.iter().map(|it| it.began).fold(first.began, i64::min);
    let until = exposures.iter().map(|it| it.until).fold(first.until, i64::max);
    let end = if exposures.iter().any(|it| it.goes_on(now)) { ", and it goes on" } else { "" };
    let when = format!("from {} to {}{end}", utc(began), clock(until, "%H:%M:%S"));
    let seconds = exposures.iter().map(|it| it.seconds()).sum();
    match Exposure::lost_in_all(exposures.iter().copied()) {
        Some(lost) => {
            let lost = time_lost(*cause, lost, seconds);
            format!("{who} lost {lost} to {cause} on node {node}, {when}.")
        }
        None => format!(
            "{who} had {cause} on node {node}, {when}. The time that this cost was not measured."
        ),
    }
}

/// Such as `about 42s of 2m (35%)`.
pub(super) fn time_lost(cause: Cause, lost_seconds: f64, of_seconds: i64) -> String {
    // A pod that leaves the disk alone loses nothing.
    let nearly = if cause == Cause::SlowDisk { "up to" } else { "about" };
    let share = percent(lost_seconds / of_seconds.max(1) as f64);
    format!("{nearly} {} of {} ({share})", age(lost_seconds.round() as i64), age(of_seconds))
}
