//! When the network is read, and for which pods. What is wrong with a link shows in most pods that
//! use it, so a calm node is watched through a few of them.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use super::{datagrams, rates::NetworkRates, talkers::Talker};
use crate::{
    detect::{Selection, pace::Pace, window::JITTER},
    model::Moment,
};

const CALM: Pace = Pace { seconds: 5.0, pods: 48.0 };
const SUSPICIOUS: Pace = Pace { seconds: 2.0, pods: 64.0 };
const CONFIRMED: Pace = Pace { seconds: 2.0, pods: 16.0 };
/// The pods that send the most, and those that are looked at in turn.
const SENTINELS: usize = 3;
const IN_TURN: usize = 3;
const MOST_WITH_UDP: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Interest {
    Calm,
    /// So it is at the start, to learn who talks.
    #[default]
    Suspicious,
    Confirmed,
}

#[derive(Debug, Default)]
pub(super) struct Cadence {
    pub interest: Interest,
    last_read: Option<Moment>,
    /// Sorted.
    uids: Vec<Arc<str>>,
    /// With those on the host's network, which have to be listed and told apart as well.
    pods: usize,
    sentinels: Vec<Arc<str>>,
    /// New pods go to its front.
    queue: VecDeque<Arc<str>>,
    /// A rate takes two readings, so each turn lasts for two.
    is_second_of_a_turn: bool,
    receivers_of_udp: BTreeSet<Arc<str>>,
    /// Those that drop UDP packets, or that receive them and are short of CPU.
    dropping: Vec<Arc<str>>,
    short_of_cpu: Vec<Arc<str>>,
    /// In a row, up to two, the latest among them.
    whole_readings: u8,
}

impl Cadence {
    /// The pods to read, if a reading is due.
    pub(super) fn wanted(&mut self, now: Moment) -> Option<Selection> {
        let pace = match self.interest {
            Interest::Calm => CALM,
            Interest::Suspicious => SUSPICIOUS,
            Interest::Confirmed => CONFIRMED,
        };
        let is_starting = self.interest != Interest::Calm && self.whole_readings == 0;
        let wait = if is_starting { Duration::ZERO } else { pace.wait(self.pods) };
        if self.last_read.is_some_and(|then| now.since(then) + JITTER < wait) {
            return None;
        }
        self.last_read = Some(now);
        if self.interest != Interest::Calm || self.pods <= SENTINELS + IN_TURN {
            self.whole_readings = (self.whole_readings + 1).min(2);
            return Some(Selection::All);
        }
        self.whole_readings = 0;
        let in_turn = self.queue.iter().filter(|uid| !self.sentinels.contains(uid)).take(IN_TURN);
        let with_udp = self.dropping.iter().chain(&self.short_of_cpu).take(MOST_WITH_UDP);
        let wanted = self.sentinels.iter().chain(in_turn).chain(with_udp).cloned().collect();
        self.is_second_of_a_turn = !self.is_second_of_a_turn;
        if !self.is_second_of_a_turn {
            self.queue.rotate_left(IN_TURN.min(self.queue.len()));
        }
        Some(Selection::Only(wanted))
    }

    /// Both ends of the latest interval have every pod. So it is too where nothing asks what to read.
    pub(super) fn has_all_pods(&self) -> bool {
        self.whole_readings == 2 || self.last_read.is_none()
    }

    pub(super) fn uids(&self) -> &[Arc<str>] {
        &self.uids
    }

    pub(super) fn note_reading(&mut self, rates: &NetworkRates, talkers: &[Talker]) {
        let mut uids = rates.uids.clone();
        uids.sort();
        let is_there = |uid: &Arc<str>| uids.binary_search(uid).is_ok();
        self.queue.retain(is_there);
        self.receivers_of_udp.retain(is_there);
        for new in uids.iter().filter(|uid| self.uids.binary_search(uid).is_err()) {
            self.queue.push_front(Arc::clone(new));
        }
        self.pods = uids.len() + rates.pods_on_host_network;
        self.uids = uids;

        let mut talkers: Vec<_> = talkers.iter().collect();
        talkers.sort_by(|a, b| b.flow.segments().total_cmp(&a.flow.segments()));
        self.sentinels = talkers.iter().filter_map(|it| it.uid.clone()).take(SENTINELS).collect();

        self.dropping.clear();
        for (uid, pod) in &rates.pods {
            if datagrams::dropped_share(&pod.flow).is_some() {
                self.dropping.push(Arc::clone(uid));
            }
            // More than a few lookups in DNS.
            if pod.flow.datagrams_received >= 10.0 * pod.flow.span {
                self.receivers_of_udp.insert(Arc::clone(uid));
            }
        }
    }

    pub(super) fn note_pods_short_of_cpu<'a>(&mut self, uids: impl Iterator<Item = &'a str>) {
        self.short_of_cpu =
            uids.filter_map(|uid| self.receivers_of_udp.get(uid).cloned()).collect();
    }
}
