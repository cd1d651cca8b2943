//! Two hosts can report under one name, as after an image was cloned. The name then follows one of
//! them steadily, and the bad one if there is one.

use crate::{
    aggregator::state::{AWAY_AFTER, SILENT_AFTER},
    model::Moment,
};

/// The agent processes that report under one name, each known by its id.
#[derive(Debug, Default)]
pub(super) struct Namesakes {
    /// The one whose reports count.
    holder: String,
    holder_heard: Moment,
    holder_is_streaming: bool,
    holder_is_breached: bool,
    /// Since the holder last did. It may only be the holder's successor, after a crash.
    another_has_reported: bool,
    /// When two were last known to be alive at once.
    shared_at: Option<Moment>,
}

impl Namesakes {
    /// `holder` is given if the name was shared when the aggregator last ran.
    pub(super) fn new(now: Moment, holder: Option<String>) -> Self {
        Self {
            shared_at: holder.is_some().then_some(now),
            holder: holder.unwrap_or_default(),
            holder_heard: now,
            ..Self::default()
        }
    }

    /// Returns whether the report counts.
    pub(super) fn handle_report(&mut self, now: Moment, id: &str, is_breached: bool) -> bool {
        let is_worse = is_breached && !self.holder_is_breached;
        if id != self.holder && !is_worse && !self.has_the_holder_gone(now) {
            self.another_has_reported = true;
            return false;
        }
        if id == self.holder && self.another_has_reported {
            self.shared_at = Some(now);
        }
        id.clone_into(&mut self.holder);
        (self.holder_heard, self.holder_is_streaming) = (now, true);
        self.holder_is_breached = is_breached;
        self.another_has_reported = false;
        true
    }

    /// Returns whether it was the holder's.
    pub(super) fn handle_end_of_stream(&mut self, id: &str) -> bool {
        self.holder_is_streaming &= id != self.holder;
        id == self.holder
    }

    /// `None` unless the name is shared.
    pub(super) fn holder_of_a_shared_name(&self, now: Moment) -> Option<&str> {
        self.shared_at.filter(|at| now.since(*at) < SILENT_AFTER).map(|_| &*self.holder)
    }

    fn has_the_holder_gone(&self, now: Moment) -> bool {
        let silence = now.since(self.holder_heard);
        if self.holder_of_a_shared_name(now).is_some() {
            // Streams end from time to time, and that must not hand a bad host's name to its twin.
            return silence >= SILENT_AFTER;
        }
        !self.holder_is_streaming || silence >= AWAY_AFTER
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(second: u64) -> Moment {
        Moment::START + Duration::from_secs(second)
    }

    #[test]
    fn a_restarted_agent_is_no_twin() {
        let mut name = Namesakes::new(at(0), None);
        assert!(name.handle_report(at(0), "first", false));
        name.handle_end_of_stream("first");
        assert!(name.handle_report(at(1), "second", false));
        // Its host has lost power, so its stream seems open.
        let heard = [5, 15, 25].map(|second| name.handle_report(at(second), "third", false));
        assert_eq!(heard, [false, false, true]);
        assert!(name.handle_report(at(35), "third", false));
        assert_eq!(name.holder_of_a_shared_name(at(35)), None);
    }

    #[test]
    fn the_bad_twin_takes_the_name_and_keeps_it_through_a_new_stream_and_a_restart() {
        let mut name = Namesakes::new(at(0), None);
        assert!(name.handle_report(at(0), "well", false));
        assert!(!name.handle_report(at(1), "bad", false));
        assert!(name.handle_report(at(10), "well", false));
        assert!(name.handle_report(at(11), "bad", true));
        name.handle_end_of_stream("bad");
        assert!(!name.handle_report(at(20), "well", false));
        assert!(name.handle_report(at(21), "bad", false));

        let holder = name.holder_of_a_shared_name(at(21)).map(str::to_owned);
        let mut name = Namesakes::new(at(30), holder);
        assert!(!name.handle_report(at(31), "well", false));
        assert!(name.handle_report(at(70), "well", false), "the bad one has gone");
        assert_eq!(name.holder_of_a_shared_name(at(70)), None);
    }
}
