//! One aggregator process: what `rounds.rs` and `leader.rs` wire together, without the waiting.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::api::{Api, LedgerObject};
use crate::{
    aggregator::Hub,
    cluster::Update,
    config::{Config, Mode, Policy},
    model::{Cause, Guidance, Health, Moment, State},
    notify::Outbox,
    rebalance::{
        Plan,
        election::{Election, Lease},
        executor::Executor,
        ledger::Stored,
        view::{ApiOutage, Catalogue, Node},
    },
    rpc::{v1, wire::Twin},
};

/// Each `_until` is a second of the history.
pub(super) struct Replica {
    pub hub: Hub,
    pub executor: Executor,
    pub outbox: Outbox,
    /// Of the stored one that it last read or wrote.
    pub outbox_version: Option<u64>,
    election: Election,
    started: u64,
    pub ledger: usize,
    /// How far it has read the changes to Nodes, pods, the ledger and the catalogue.
    pub read: [usize; 4],
    pub stale_until: [u64; 4],
    /// When the API server last answered it.
    answered: u64,
    pub cut_from_api_until: u64,
    pub paused_until: u64,
    /// It acts whoever holds the Lease.
    pub usurps_until: u64,
    /// By node.
    pub heard: BTreeMap<String, Heard>,
    /// What each agent was last told on its present stream.
    told: BTreeMap<String, Guidance>,
}

/// A node's last report.
#[derive(Clone, Copy)]
pub(super) struct Heard {
    pub at: u64,
    pub state: State,
    pub has_a_finding: bool,
    pub has_failed_a_test: bool,
    /// When its agent came back. `None` while it is away.
    pub returned: Option<u64>,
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
        let hub = Hub::new(config);
        let mut replica = Self {
            hub,
            executor: Executor::new(Policy::resolve(config)),
            election: Election::new(format!("replica-{}", api.next_revision()), config.mode),
            outbox: Outbox::new(api.next_revision()),
            outbox_version: None,
            started: now,
            ledger,
            read: [0; 4],
            stale_until: [0; 4],
            answered: now,
            cut_from_api_until: 0,
            paused_until: 0,
            usurps_until: 0,
            heard: BTreeMap::new(),
            told: BTreeMap::new(),
        };
        let back = |length: usize, least| length.saturating_sub(lag).max(least);
        let ledgers = &api.ledgers[ledger];
        replica.read = [
            back(api.node_log.len(), genesis[0]),
            back(api.pod_log.len(), genesis[1]),
            back(ledgers.len(), 0),
            0,
        ];
        replica
            .hub
            .update_nodes(Moment::START, Update::All(listed(&api.node_log[..replica.read[0]])));
        replica.hub.update_pods(Update::All(listed(&api.pod_log[..replica.read[1]])));
        if !replica.only_observes() {
            replica.hub.update_ledger(stored(&ledgers[..replica.read[2]]));
        }
        replica
    }

    /// Its clock starts with the process.
    pub(super) fn clock(&self, now: u64) -> Moment {
        Moment::START + Duration::from_secs(now - self.started)
    }

    pub(super) fn holds_the_lease(&self, now: u64) -> bool {
        Some(self.clock(now)) < self.election.leads_until()
    }

    pub(super) fn only_observes(&self) -> bool {
        self.hub.policy().mode == Mode::Observe
    }

    /// The ledger is left out, since a replica writes that just before each call.
    pub(super) fn is_up_to_date(&self, api: &Api) -> bool {
        let [nodes, pods, _, catalogue] = self.read;
        [nodes, pods, catalogue] == [api.node_log.len(), api.pod_log.len(), api.catalogue_changes]
    }

    pub(super) fn miss_the_api_server(&mut self) {
        let since = self.clock(self.answered);
        self.hub.update_api_outage(Some(ApiOutage { since, error: String::new() }));
    }

    pub(super) fn watch(&mut self, api: &Api, now: u64) {
        self.answered = now;
        self.hub.update_api_outage(None);
        let (clock, [nodes, pods, ledgers, catalogue]) = (self.clock(now), self.read);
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
        if follows[2] && ledgers < log.len() && !self.only_observes() {
            self.hub.update_ledger(stored(log));
            self.read[2] = log.len();
        }
        if follows[3] && catalogue < api.catalogue_changes {
            let deployments = Some(api.catalogue.deployments.clone().unwrap_or_default());
            self.hub
                .update_catalogue(|it| *it = Catalogue { deployments, ..api.catalogue.clone() });
            self.read[3] = api.catalogue_changes;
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
        let report = report.clone().read().unwrap();
        if self.hub.take_report(self.clock(now), node, report.clone(), None).is_ok() {
            let before = self.heard.get(node).filter(|it| now - it.at < 15);
            let heard = Heard {
                at: now,
                state: report.verdict.state,
                has_failed_a_test: report.verdict.state == State::Probation
                    && report.health == Health::StillBad,
                has_a_finding: report.findings.iter().any(|it| it.cause != Cause::StarvedPod),
                returned: before.and_then(|it| it.returned).or(Some(now)),
            };
            self.heard.insert(node.to_owned(), heard);
        }
    }

    /// As on a stream: once at its start, and then on each change.
    pub(super) fn new_guidance_for(&mut self, node: &str) -> Option<Guidance> {
        self.hub.plan()?;
        let guidance =
            self.hub.with_node(node, |state, _| state.open_stream().unwrap().1.borrow().clone())?;
        let earlier = self.told.insert(node.to_owned(), guidance.clone());
        (earlier.as_ref() != Some(&guidance)).then_some(guidance)
    }

    pub(super) fn lose_the_stream_of(&mut self, node: &str) {
        self.told.remove(node);
        self.hub.handle_end_of_stream(node);
        self.heard.entry(node.to_owned()).and_modify(|heard| heard.returned = None);
    }

    pub(super) fn nodes(&self, now: u64) -> Vec<Node> {
        let clock = self.clock(now);
        self.hub.each_node(|record, mode, _| record.joined(mode, clock))
    }

    pub(super) fn round(&mut self, now: u64) -> Arc<Plan> {
        let clock = self.clock(now);
        let view = self.hub.begin_round(clock, &mut self.executor).unwrap();
        let plan = Arc::new(self.executor.round(clock, view));
        self.hub.publish_plan(clock, &plan);
        plan
    }
}

fn stored(log: &[Option<LedgerObject>]) -> Stored {
    match log.last() {
        Some(Some(it)) => Stored::Present { version: it.version, ledger: Ok(it.read.clone()) },
        Some(None) | None => Stored::Missing,
    }
}

fn update<T: Clone>((key, object): &(String, Option<T>)) -> Update<T> {
    object.clone().map_or_else(|| Update::Remove(key.clone()), |it| Update::Set(key.clone(), it))
}

fn listed<T: Clone>(log: &[(String, Option<T>)]) -> Vec<(String, T)> {
    let latest: BTreeMap<_, _> = log.iter().map(|(key, object)| (key, object)).collect();
    latest.into_iter().filter_map(|(key, object)| Some((key.clone(), object.clone()?))).collect()
}
