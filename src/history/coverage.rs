//! Which times the history can speak for: those that were watched, and have not been dropped.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::period::Period;
use crate::model::{DAY, State};

/// So that a quarter can be reported after its end.
pub(super) const DAYS_KEPT: i64 = 100;
/// Longer than between two saves, so that a restart leaves no gap.
const LONGEST_PAUSE: i64 = 6 * 60;
const MOST_SPANS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Coverage {
    /// Each with its first and its last second, oldest first.
    watched: Vec<[i64; 2]>,
    /// Records that ended by then are no longer all kept.
    pub dropped_until: Option<i64>,
}

/// What the absence of a record proves.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reach {
    /// Of the time that was asked for, and after `dropped_until`.
    pub watched_seconds: i64,
    /// Those that ended by then are no longer all kept. `None` if that is before the time asked for.
    pub dropped_until: Option<i64>,
    /// Of the node that was asked for. `None` if there is no such node now.
    pub node_state: Option<State>,
}

impl Coverage {
    pub(super) fn watch(&mut self, span: [i64; 2]) {
        self.watched.push(span);
        self.watched.sort_unstable();
        self.watched.dedup_by(|later, earlier| {
            let joins = later[0] <= earlier[1] + LONGEST_PAUSE;
            if joins {
                earlier[1] = earlier[1].max(later[1]);
            }
            joins
        });
        self.watched.drain(..self.watched.len().saturating_sub(MOST_SPANS));
    }

    pub(super) fn note_dropped(&mut self, ended: i64) {
        self.dropped_until = self.dropped_until.max(Some(ended));
    }

    pub(super) fn merge(&mut self, other: Self) {
        other.watched.into_iter().for_each(|span| self.watch(span));
        self.dropped_until = self.dropped_until.max(other.dropped_until);
    }

    /// Of records that ended at these times, returns the end of the latest that is too many or too old.
    pub(super) fn drop_the_oldest(
        &mut self,
        mut ends: Vec<i64>,
        most: usize,
        now: i64,
    ) -> Option<i64> {
        let mut oldest_kept = i64::MIN;
        if ends.len() > most {
            oldest_kept = *ends.select_nth_unstable_by_key(most - 1, |end| Reverse(*end)).1;
        }
        let is_too_old = |end: &i64| {
            let kept_for = DAYS_KEPT * DAY;
            *end < oldest_kept || now - end > kept_for && self.seconds_watched(*end, now) > kept_for
        };
        let last_dropped = ends.into_iter().filter(is_too_old).max()?;
        self.note_dropped(last_dropped);
        Some(last_dropped)
    }

    pub(super) fn reach(&self, period: Period, now: i64) -> Reach {
        let since = period.since.unwrap_or(now);
        let dropped_until = self.dropped_until.filter(|until| *until >= since);
        let watched_seconds = self.seconds_watched(dropped_until.unwrap_or(since), period.end(now));
        Reach { watched_seconds, dropped_until, node_state: None }
    }

    /// A record ages by this, and not by the date, which a wrong clock can move by years.
    fn seconds_watched(&self, from: i64, until: i64) -> i64 {
        self.watched.iter().map(|[first, last]| (until.min(*last) - from.max(*first)).max(0)).sum()
    }
}
