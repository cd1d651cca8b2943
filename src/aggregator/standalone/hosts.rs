//! The hosts that have reported. Each change goes at once to the hub and to the host's agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::host::{Host, NomadStanding, Presence};
use crate::{
    aggregator::{Hub, record::SILENT_AFTER},
    cluster::watch::Update,
    config::Mode,
    model::Hardness,
    rebalance::{command::NodeRef, view::Node},
    rpc::v1,
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct StoredHosts {
    pub hosts: BTreeMap<String, Host>,
}

#[derive(Debug, Default)]
pub(super) struct Hosts {
    by_name: BTreeMap<String, (Host, Presence)>,
    last_version: u64,
    /// Of what is stored.
    changes: u64,
}

impl Hosts {
    /// Every host gets a version above `last_version`.
    pub(super) fn restore(hub: &Hub, stored: StoredHosts, last_version: u64) -> Self {
        let mut hosts = Self { last_version, ..Self::default() };
        hub.update_nodes(hub.now(), Update::All(Vec::new()));
        for (name, mut host) in stored.hosts {
            if hub.policy.of_pool(host.pool()).mode == Mode::Observe {
                (host.marks, host.directive) = (None, None);
            }
            hosts.add(hub, &name, host);
            hosts.publish(hub, &name);
        }
        hosts
    }

    pub(super) fn stored(&self) -> StoredHosts {
        let hosts = self.by_name.iter().map(|(name, (host, _))| (name.clone(), host.clone()));
        StoredHosts { hosts: hosts.collect() }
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
        let is_closed = |host: &Host| host.taint(&hub.policy) == Some(Hardness::Hard);
        let closed = self.by_name.iter().filter(move |(_, (host, _))| is_closed(host));
        closed.map(|(name, (host, presence))| host.node(name, presence, hub))
    }

    pub(super) fn steering_of(&self, name: &str) -> Option<watch::Receiver<v1::Steering>> {
        Some(self.by_name.get(name)?.1.steering.subscribe())
    }

    /// It is published with its first change.
    pub(super) fn add(&mut self, hub: &Hub, name: &str, host: Host) {
        let presence = Presence {
            version: 0,
            last_heard: hub.now(),
            standing: NomadStanding::default(),
            steering: watch::Sender::default(),
        };
        self.by_name.insert(name.to_owned(), (host, presence));
    }

    pub(super) fn note_report(&mut self, hub: &Hub, name: &str) {
        if let Some((_, presence)) = self.by_name.get_mut(name) {
            presence.last_heard = hub.now();
        }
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

    pub(super) fn set_standing(&mut self, hub: &Hub, name: &str, standing: NomadStanding) {
        if let Some((_, presence)) = self.by_name.get_mut(name)
            && presence.standing != standing
        {
            presence.standing = standing;
            self.publish(hub, name);
        }
    }

    pub(super) fn forget_those_that_have_left(&mut self, hub: &Hub) {
        let (now, wait) = (hub.now(), hub.policy.dead_agent_after.max(SILENT_AFTER));
        let has_left = |_: &String, (host, presence): &mut (Host, Presence)| {
            host.has_left(now.since(presence.last_heard), wait)
        };
        for (name, _) in self.by_name.extract_if(.., has_left) {
            tracing::info!(node = name, "it has left, and is forgotten");
            self.changes += 1;
            hub.update_nodes(now, Update::Remove(name));
        }
    }

    fn publish(&mut self, hub: &Hub, name: &str) {
        let Some((host, presence)) = self.by_name.get_mut(name) else { return };
        self.last_version += 1;
        presence.version = self.last_version;
        let steering = host.steering(&hub.policy);
        if *presence.steering.borrow() != steering {
            presence.steering.send_replace(steering);
        }
        let node = host.node(name, presence, hub);
        hub.update_nodes(hub.now(), Update::Set(name.to_owned(), node));
    }
}
