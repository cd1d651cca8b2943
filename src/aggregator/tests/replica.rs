//! One aggregator process: what `rounds.rs` and `leader.rs` wire together, without the waiting.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::broadcast::Receiver;

use super::api::Api;
use crate::{
    aggregator::{Hub, hub::Change},
    cluster::watch::Update,
    config::Config,
    model::{Moment, State},
    rebalance::{
        Plan,
        execute::{
            Executor, Ledger, Stored,
            election::{Election, Lease},
        },
        view::Node,
    },
    rpc::v1,
};

/// Each `_until` is a second of the history.
pub(super) struct Replica {
    pub hub: Hub,
    pub executor: Executor,
    election: Election,
    started: u64,
    pub ledger: usize,
    /// How far it has read the logs of Nodes, pods and the ledger.
    pub read: [usize; 3],
    pub stale_until: [u64; 3],
    pub cut_from_api_until: u64,
    pub paused_until: u64,
    /// It acts whoever holds the Lease.
    pub usurps_until: u64,
    /// The second and the state of each node's last report.
    pub heard: BTreeMap<String, (u64, State)>,
    /// It never reads.
    pub consumer: Receiver<Change>,
}

impl Replica {
    /// Its first lists come from `lag` changes ago, but from no earlier than `genesis`.
    pub(super) fn start(
        config: &Config,
        api: &mut Api,
        now: u64,
        ledger: usize,
        genesis: [usize; 2],
        lag: usize,
    ) -> Self {
        let hub = Hub::new(config, None);
        let mut replica = Self {
            consumer: hub.subscribe(),
            hub,
            executor: Executor::new(config),
            election: Election::new(format!("replica-{}", api.next_revision())),
            started: now,
            ledger,
            read: [0; 3],
            stale_until: [0; 3],
            cut_from_api_until: 0,
            paused_until: 0,
            usurps_until: 0,
            heard: BTreeMap::new(),
        };
        let back = |length: usize, least| length.saturating_sub(lag).max(least);
        let ledgers = &api.ledgers[ledger];
        replica.read = [
            back(api.node_log.len(), genesis[0]),
            back(api.pod_log.len(), genesis[1]),
            back(ledgers.len(), 0),
        ];
        replica
            .hub
            .update_nodes(Moment::START, Update::All(listed(&api.node_log[..replica.read[0]])));
        replica.hub.update_pods(Update::All(listed(&api.pod_log[..replica.read[1]])));
        replica.hub.update_ledger(Moment::START, stored(ledgers[..replica.read[2]].last()));
        replica
    }

    /// Its clock starts with the process.
    pub(super) fn clock(&self, now: u64) -> Moment {
        Moment::START + Duration::from_secs(now - self.started)
    }

    pub(super) fn holds_the_lease(&self, now: u64) -> bool {
        Some(self.clock(now)) < self.election.leads_until()
    }

    pub(super) fn watch(&mut self, api: &Api, now: u64) {
        let (clock, [nodes, pods, ledgers]) = (self.clock(now), self.read);
        let follows = self.stale_until.map(|until| until <= now);
        if follows[0] {
            api.node_log[nodes..].iter().for_each(|it| self.hub.update_nodes(clock, update(it)));
            self.read[0] = api.node_log.len();
        }
        if follows[1] {
            api.pod_log[pods..].iter().for_each(|it| self.hub.update_pods(update(it)));
            self.read[1] = api.pod_log.len();
        }
        let log = &api.ledgers[self.ledger];
        if follows[2] && ledgers < log.len() {
            self.hub.update_ledger(clock, stored(log.last()));
            self.read[2] = log.len();
        }
    }

    pub(super) fn contend(&mut self, api: &mut Api, now: u64) {
        let clock = self.clock(now);
        if self.election.may_claim(clock, api.lease.as_ref()) {
            let holder = Some(self.election.identity.clone());
            api.lease = Some(Lease { version: api.next_revision(), holder });
            self.election.claimed(clock);
        }
    }

    pub(super) fn hear(&mut self, now: u64, node: &str, report: &v1::Report) {
        if self.hub.take_report(self.clock(now), node, report.clone(), None).is_ok() {
            self.heard.insert(node.to_owned(), (now, report.verdict().state));
        }
    }

    pub(super) fn nodes(&self, now: u64) -> Vec<Node> {
        let clock = self.clock(now);
        self.hub.each_node(|record, mode, _| record.joined(mode, clock))
    }

    pub(super) fn round(&mut self, now: u64) -> Arc<Plan> {
        let clock = self.clock(now);
        let view = self.hub.begin_round(clock, &mut self.executor).unwrap();
        let plan = Arc::new(self.executor.round(clock, view));
        self.hub.publish(&plan);
        plan
    }
}

fn stored(latest: Option<&(u64, String)>) -> Stored {
    let ledger = latest.map_or_else(Ledger::default, |(_, text)| Ledger::parse(text).unwrap());
    Stored { version: latest.map(|(version, _)| *version), ledger: Some(ledger) }
}

fn update<T: Clone>((key, object): &(String, Option<T>)) -> Update<T> {
    object.clone().map_or_else(|| Update::Remove(key.clone()), |it| Update::Set(key.clone(), it))
}

fn listed<T: Clone>(log: &[(String, Option<T>)]) -> Vec<(String, T)> {
    let latest: BTreeMap<_, _> = log.iter().map(|(key, object)| (key, object)).collect();
    latest.into_iter().filter_map(|(key, object)| Some((key.clone(), object.clone()?))).collect()
}
