//! The hosts that have reported. Each change goes at once to the hub and to the host's agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{
    host::Host,
    namesakes::Namesakes,
    order_clock::WrittenAt,
    presence::{NomadStanding, Presence, Whereabouts},
};
use crate::{
    aggregator::Hub,
    cluster::Update,
    config::Mode,
    model::{Code, Refusal, marks::Hardness},
    rebalance::{
        NodeRef,
        view::{BackendError, Node},
    },
    rpc::v1,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredHosts {
    pub hosts: BTreeMap<String, Host>,
    #[serde(default)]
    written_at: WrittenAt,
}

#[derive(Debug, Default)]
pub(super) struct Hosts {
    by_name: BTreeMap<String, (Host, Presence)>,
    last_version: u64,
    /// Of what is stored.
    changes: u64,
    written_at: WrittenAt,
}

impl Hosts {
    /// Every host gets a version above `last_version`.
    pub(super) fn restore(hub: &Hub, stored: StoredHosts, last_version: u64) -> Self {
        let mut hosts = Self { last_version, ..Self::default() };
        hub.update_nodes(hub.now(), Update::All(Vec::new()));
        let step = stored.written_at.step_until(hub.now().unix_seconds());
        for (name, mut host) in stored.hosts {
            host.move_the_ends(step);
            unmark_if_observed(&mut host, hub);
            hosts.add(hub, &name, host);
            hosts.publish(hub, &name);
        }
        hosts
    }

    pub(super) fn stored(&self) -> StoredHosts {
        let hosts = self.by_name.iter().map(|(name, (host, _))| (name.clone(), host.clone()));
        StoredHosts { hosts: hosts.collect(), written_at: self.written_at }
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes
    }

    pub(super) fn names(&self) -> impl ExactSizeIterator<Item = &String> {
        self.by_name.keys()
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn is_as_seen(&self, seen: &NodeRef) -> bool {
        self.by_name.get(&seen.name).is_some_and(|(_, presence)| presence.version == seen.version)
    }

    pub(super) fn quarantined<'a>(&'a self, hub: &'a Hub) -> impl Iterator<Item = Node> {
        let is_closed = |host: &Host| host.taint(&hub.policy()) == Some(Hardness::Hard);
        let closed = self.by_name.iter().filter(move |(_, (host, _))| is_closed(host));
        closed.map(|(name, (host, presence))| host.node(name, presence, hub))
    }

    pub(super) fn steering_of(&self, name: &str) -> Option<watch::Receiver<v1::Steering>> {
        Some(self.by_name.get(name)?.1.steering.subscribe())
    }

    /// It is published with its first change.
    pub(super) fn add(&mut self, hub: &Hub, name: &str, host: Host) {
        let namesakes = Namesakes::new(hub.now(), host.holder_of_a_shared_name.clone());
        self.by_name.insert(name.to_owned(), (host, Presence::new(hub.now(), namesakes)));
    }

    /// Returns whether the report counts, which that of a twin does not.
    pub(super) fn note_report(
        &mut self,
        hub: &Hub,
        name: &str,
        reporter: &v1::Reporter,
        is_breached: bool,
    ) -> bool {
        let Some((_, presence)) = self.by_name.get_mut(name) else { return false };
        if !presence.namesakes.handle_report(hub.now(), &reporter.id, is_breached) {
            return false;
        }
        (presence.last_heard, presence.last_refused) = (hub.now(), None);
        presence.has_signed_off = reporter.is_stopping;
        self.follow_presence(hub, name);
        true
    }

    /// Returns whether it was the stream that counts.
    pub(super) fn note_end_of_stream(&mut self, name: &str, reporter: &str) -> bool {
        self.by_name.get_mut(name).is_none_or(|(_, it)| it.namesakes.handle_end_of_stream(reporter))
    }

    /// Returns whether that is news.
    pub(super) fn note_expired_certificate(&mut self, hub: &Hub, name: &str) -> bool {
        let Some((_, presence)) = self.by_name.get_mut(name) else { return true };
        let is_news = presence.last_refused.replace(hub.now()).is_none();
        self.follow_presence(hub, name);
        is_news
    }

    /// Returns whether there is such a host.
    pub(super) fn change(&mut self, hub: &Hub, name: &str, change: impl FnOnce(&mut Host)) -> bool {
        let Some((host, _)) = self.by_name.get_mut(name) else { return false };
        let before = host.clone();
        change(host);
        if *host != before {
            self.changes += 1;
            self.publish(hub, name);
        }
        true
    }

    pub(super) fn set_standing(&mut self, hub: &Hub, name: &str, standing: Option<NomadStanding>) {
        if let Some((_, presence)) = self.by_name.get_mut(name)
            && presence.in_nomad != standing
        {
            presence.in_nomad = standing;
            self.publish(hub, name);
        }
    }

    pub(super) fn move_the_ends(&mut self, hub: &Hub, step: i64) {
        for name in self.by_name.keys().cloned().collect::<Vec<_>>() {
            self.change(hub, &name, |host| host.move_the_ends(step));
        }
    }

    /// A pool's mode may have changed, and with it the taints.
    pub(super) fn handle_a_new_config(&mut self, hub: &Hub) {
        for name in self.by_name.keys().cloned().collect::<Vec<_>>() {
            self.change(hub, &name, |host| unmark_if_observed(host, hub));
            self.publish(hub, &name);
        }
    }

    /// Follows each host's silence, and forgets those that have left.
    pub(super) fn keep_time(&mut self, hub: &Hub) {
        let (now, wait) = (hub.now(), hub.policy().dead_agent_after);
        let has_changed =
            |presence: &Presence| presence.whereabouts != presence.whereabouts_at(now, wait);
        let changed = self.by_name.iter().filter(|(_, (_, presence))| has_changed(presence));
        for name in changed.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.follow_presence(hub, &name);
        }
        let has_left = |_: &String, (host, presence): &mut (Host, Presence)| {
            host.may_be_forgotten()
                && match presence.whereabouts {
                    Whereabouts::Stopped => true,
                    Whereabouts::Silent => presence.is_taken_for_dead(now, wait),
                    Whereabouts::Reporting
                    | Whereabouts::CertificateExpired
                    | Whereabouts::QuarantinedWithoutAnAgent => false,
                }
        };
        for (name, _) in self.by_name.extract_if(.., has_left) {
            tracing::info!(node = name, "it has left, and is forgotten");
            self.changes += 1;
            hub.update_nodes(now, Update::Remove(name));
        }
        let orders = self.by_name.values().flat_map(|(host, _)| host.orders());
        let written_at = WrittenAt::of(orders, now.unix_seconds());
        if written_at != self.written_at {
            self.written_at = written_at;
            self.changes += 1;
        }
    }

    pub(super) fn troubles(&self, hub: &Hub) -> Vec<BackendError> {
        let (now, wait) = (hub.now(), hub.policy().dead_agent_after);
        let trouble = |(name, (host, presence)): (&String, &(Host, Presence))| {
            let (code, reason) = match presence.whereabouts {
                Whereabouts::CertificateExpired => (
                    Code::CertificateExpired,
                    "Its certificate has expired, so its reports are refused and it stays as it is.",
                ),
                Whereabouts::QuarantinedWithoutAnAgent if presence.is_taken_for_dead(now, wait) => {
                    (Code::AgentStopped, "It runs in Nomad with no agent, so it stays quarantined.")
                }
                Whereabouts::Reporting if host.holder_of_a_shared_name.is_some() => (
                    Code::SharedName,
                    "Two hosts report under the same name, and it is judged by the worse of them.",
                ),
                _ => return None,
            };
            Some(BackendError { node: Some(name.clone()), why: Refusal::new(code, reason) })
        };
        self.by_name.iter().filter_map(trouble).collect()
    }

    fn follow_presence(&mut self, hub: &Hub, name: &str) {
        let Some((host, presence)) = self.by_name.get_mut(name) else { return };
        let holder = presence.namesakes.holder_of_a_shared_name(hub.now()).map(str::to_owned);
        if holder.is_some() && host.holder_of_a_shared_name.is_none() {
            tracing::warn!(node = name, "two hosts report under the same name");
        }
        let whereabouts = presence.whereabouts_at(hub.now(), hub.policy().dead_agent_after);
        if presence.whereabouts != whereabouts {
            presence.whereabouts = whereabouts;
            self.publish(hub, name);
        }
        self.change(hub, name, |host| host.holder_of_a_shared_name = holder);
    }

    fn publish(&mut self, hub: &Hub, name: &str) {
        let Some((host, presence)) = self.by_name.get_mut(name) else { return };
        self.last_version += 1;
        presence.version = self.last_version;
        let steering = host.steering(&hub.policy());
        if *presence.steering.borrow() != steering {
            presence.steering.send_replace(steering);
        }
        let node = host.node(name, presence, hub);
        hub.update_nodes(hub.now(), Update::Set(name.to_owned(), node));
    }
}

fn unmark_if_observed(host: &mut Host, hub: &Hub) {
    if hub.policy().of_pool(host.pool()).mode == Mode::Observe {
        (host.marks, host.directive) = (None, None);
    }
}
