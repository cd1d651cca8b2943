//! Which times the history can speak for: those that were watched, and have not been dropped.

use serde::{Deserialize, Serialize};

/// Longer than between two saves, so that a restart leaves no gap.
const LONGEST_PAUSE: i64 = 6 * 60;
const MOST_SPANS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Coverage {
    /// Each with its first and its last second, oldest first.
    watched: Vec<[i64; 2]>,
    /// Incidents that ended by then are no longer all kept.
    pub dropped_until: Option<i64>,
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

    /// An incident ages by this, and not by the date, which a wrong clock can move by years.
    pub(super) fn seconds_watched(&self, from: i64, until: i64) -> i64 {
        self.watched.iter().map(|[first, last]| (until.min(*last) - from.max(*first)).max(0)).sum()
    }
}
