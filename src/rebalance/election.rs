//! Which replica acts. Only the local clock is read: the times in a Lease are another machine's.

use std::time::Duration;

use crate::{config::Mode, model::Moment};

/// The holder's Lease must stay unchanged for this long before another takes it.
pub(crate) const LEASE_TERM: Duration = Duration::from_secs(15);
/// The holder stops acting well before that.
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const BETWEEN_TRIES: Duration = Duration::from_secs(2);
/// Ends the identity of a replica in mode observe, which only keeps the history and sends notices.
const OBSERVER: &str = "_observer";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lease {
    pub version: u64,
    pub holder: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Election {
    pub identity: String,
    /// Another's version of the Lease, and when it was first seen.
    seen: Option<(u64, Moment)>,
    leads_until: Option<Moment>,
}

impl Election {
    pub(crate) fn new(name: String, mode: Mode) -> Self {
        let mut election = Self { identity: name, seen: None, leads_until: None };
        election.follow(mode);
        election
    }

    pub(crate) fn follow(&mut self, mode: Mode) {
        let name = self.identity.trim_end_matches(OBSERVER);
        let identity = format!("{name}{}", if mode == Mode::Observe { OBSERVER } else { "" });
        if identity != self.identity {
            // Others take an observer's Lease at once, so it is no right to act.
            (self.identity, self.leads_until) = (identity, None);
        }
    }

    /// Whether to write this replica into the Lease that was just read.
    pub(crate) fn may_claim(&mut self, now: Moment, lease: Option<&Lease>) -> bool {
        // An observer must never keep a replica that would act from leading.
        let yields =
            |holder: &str| holder.ends_with(OBSERVER) && !self.identity.ends_with(OBSERVER);
        let is_another =
            |holder: &String| !holder.is_empty() && *holder != self.identity && !yields(holder);
        let Some(lease) = lease.filter(|lease| lease.holder.as_ref().is_some_and(is_another))
        else {
            self.seen = None;
            return true;
        };
        self.leads_until = None;
        let since = self.seen.filter(|(version, _)| *version == lease.version);
        let since = since.map_or(now, |(_, since)| since);
        self.seen = Some((lease.version, since));
        now.since(since) >= LEASE_TERM
    }

    /// The term runs from when the write was sent, since others may count from soon after that.
    pub(crate) fn claimed(&mut self, sent: Moment) {
        (self.seen, self.leads_until) = (None, Some(sent + RENEW_WITHIN));
    }

    pub(crate) fn renewed_by_another(&self) -> Option<Moment> {
        self.seen.map(|(_, since)| since)
    }

    pub(crate) fn leads_until(&self) -> Option<Moment> {
        self.leads_until
    }

    /// Until the next read.
    pub(crate) fn rest(&self, now: Moment) -> Duration {
        let to_expiry = self.seen.map(|(_, since)| (since + LEASE_TERM).since(now));
        to_expiry
            .filter(|left| !left.is_zero())
            .map_or(BETWEEN_TRIES, |left| left.min(BETWEEN_TRIES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_takes_over_within_20_s_of_the_last_renewal_and_after_the_leaders_deadline() {
        for offset in (0..2000).step_by(250).map(Duration::from_millis) {
            let renewed = Moment::START + Duration::from_mins(1);
            let mut leader = Election::new("a".into(), Mode::Taint);
            leader.claimed(renewed);
            let lease = Lease { version: 7, holder: Some("a".into()) };
            let (mut follower, mut now) =
                (Election::new("b".into(), Mode::Taint), renewed + offset);
            while !follower.may_claim(now, Some(&lease)) {
                now = now + follower.rest(now);
            }
            assert!(Some(now) > leader.leads_until());
            assert_eq!(now.since(renewed), LEASE_TERM + offset);
        }
    }

    #[test]
    fn an_observer_yields_at_once_to_a_replica_that_acts_and_to_no_other() {
        let may_claim = |mode, holders_mode| {
            let holder = Some(Election::new("a".into(), holders_mode).identity);
            Election::new("b".into(), mode)
                .may_claim(Moment::START, Some(&Lease { version: 1, holder }))
        };
        assert!(may_claim(Mode::Taint, Mode::Observe));
        assert!(!may_claim(Mode::Observe, Mode::Observe) && !may_claim(Mode::Observe, Mode::Taint));
    }

    #[test]
    fn a_lease_that_is_renewed_is_left_alone_and_one_that_is_given_up_is_taken() {
        let mut follower = Election::new("b".into(), Mode::Taint);
        follower.claimed(Moment::START);
        for version in 0..20 {
            let now = Moment::START + Duration::from_secs(2 * version);
            assert!(!follower.may_claim(now, Some(&Lease { version, holder: Some("a".into()) })));
            assert_eq!(follower.leads_until(), None);
        }
        assert!(follower.may_claim(Moment::START, Some(&Lease { version: 20, holder: None })));
    }
}
