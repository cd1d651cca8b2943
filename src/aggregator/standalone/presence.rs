//! What is known of a host only while the aggregator runs, and what its silence means.

use std::time::Duration;

use tokio::sync::watch;

use super::namesakes::Namesakes;
use crate::{
    aggregator::state::SILENT_AFTER,
    model::{Moment, SchedulerStatus},
    rpc::v1,
};

#[derive(Debug, Default)]
pub(super) struct Presence {
    /// It rises with each change, as a `resourceVersion` does.
    pub version: u64,
    pub last_heard: Moment,
    /// Its last report said that its agent is being stopped.
    pub has_signed_off: bool,
    /// When its agent was last turned away for an expired certificate.
    pub last_refused: Option<Moment>,
    pub namesakes: Namesakes,
    /// `None` for a host that Nomad does not know.
    pub in_nomad: Option<NomadStanding>,
    /// As last published.
    pub whereabouts: Whereabouts,
    pub steering: watch::Sender<v1::Steering>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct NomadStanding {
    pub is_down: bool,
    /// Someone else has made it ineligible.
    pub is_cordoned: bool,
    pub progress: Option<SchedulerStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Whereabouts {
    #[default]
    Reporting,
    /// It may have crashed, or be cut off.
    Silent,
    /// It has been shut down on purpose, or is taken for dead.
    Stopped,
    /// In these two the host is known to be running, so its silence does not release it.
    CertificateExpired,
    QuarantinedWithoutAnAgent,
}

impl Presence {
    pub(super) fn new(now: Moment, namesakes: Namesakes) -> Self {
        Self { last_heard: now, namesakes, ..Self::default() }
    }

    pub(super) fn is_taken_for_dead(&self, now: Moment, dead_agent_after: Duration) -> bool {
        now.since(self.last_heard) >= dead_agent_after.max(SILENT_AFTER)
    }

    pub(super) fn whereabouts_at(&self, now: Moment, dead_agent_after: Duration) -> Whereabouts {
        if self.last_refused.is_some_and(|at| now.since(at) < SILENT_AFTER) {
            return Whereabouts::CertificateExpired;
        }
        // A little early, so that the host is judged before the planner finds it silent.
        if now.since(self.last_heard) + Duration::from_secs(2) < SILENT_AFTER {
            return Whereabouts::Reporting;
        }
        let has_gone = self.has_signed_off || self.is_taken_for_dead(now, dead_agent_after);
        match self.in_nomad {
            Some(NomadStanding {
                is_down: false,
                progress: None | Some(SchedulerStatus::Overruled),
                ..
            }) => Whereabouts::Silent,
            Some(NomadStanding { is_down: false, .. }) => Whereabouts::QuarantinedWithoutAnAgent,
            // It took no work before it went down.
            Some(
                NomadStanding { is_cordoned: true, .. } | NomadStanding { progress: Some(_), .. },
            ) => Whereabouts::Stopped,
            Some(_) | None if has_gone => Whereabouts::Stopped,
            Some(_) | None => Whereabouts::Silent,
        }
    }
}

impl Whereabouts {
    pub(super) fn is_running_unheard(self) -> bool {
        matches!(self, Self::CertificateExpired | Self::QuarantinedWithoutAnAgent)
    }
}

#[cfg(test)]
mod tests {
    use super::{Whereabouts::*, *};

    #[test]
    fn silence_is_read_by_how_it_began_and_by_what_nomad_knows() {
        let after = |seconds, has_signed_off, in_nomad| {
            let fresh = Presence::new(Moment::START, Namesakes::new(Moment::START, None));
            let now = Moment::START + Duration::from_secs(seconds);
            Presence { has_signed_off, in_nomad, ..fresh }
                .whereabouts_at(now, Duration::from_mins(10))
        };
        assert_eq!([after(5, true, None), after(40, true, None)], [Reporting, Stopped]);
        assert_eq!([after(40, false, None), after(600, false, None)], [Silent, Stopped]);

        let ready = NomadStanding::default();
        let held = NomadStanding { progress: Some(SchedulerStatus::Ineligible), ..ready };
        assert_eq!(after(900, true, Some(ready)), Silent);
        assert_eq!(after(900, true, Some(held)), QuarantinedWithoutAnAgent);
        let crashed = NomadStanding { is_down: true, ..ready };
        assert_eq!(after(40, false, Some(crashed)), Silent);
        assert_eq!(after(40, false, Some(NomadStanding { is_cordoned: true, ..crashed })), Stopped);
        assert_eq!(after(40, false, Some(NomadStanding { is_down: true, ..held })), Stopped);
    }
}
