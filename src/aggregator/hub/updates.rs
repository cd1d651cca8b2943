//! What the watches and the agents tell the hub.

use std::sync::atomic::Ordering::Relaxed;

use super::Hub;
use crate::{
    aggregator::state::{ClusterState, count_usage},
    cluster::Update,
    model::{Freezes, HostFacts, Moment, Report},
    rebalance::{
        ledger::Stored,
        view::{ApiOutage, BackendError, Catalogue, GameServer, Node, Pod},
    },
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    NoSuchNode,
    TooOften,
}

impl Hub {
    pub(crate) fn update_nodes(&self, now: Moment, update: Update<Node>) {
        let cluster = &mut *self.cluster.lock();
        let changes = cluster.update_nodes(update);
        for name in changes.set {
            cluster.nodes.entry(name).and_modify(|state| self.publish_news_of(now, state));
        }
        changes.removed.into_iter().for_each(|name| self.feed.publish_removal(name));
        self.note_change(changes.is_everyday);
    }

    pub(crate) fn update_pods(&self, update: Update<Pod>) {
        if self.cluster.lock().pods.update(update, self.now().unix_seconds()) {
            self.note_change(true);
        }
    }

    pub(crate) fn update_game_servers(&self, update: Update<GameServer>) {
        self.cluster.lock().pods.update_servers(update);
        self.note_change(true);
    }

    /// Pods come and go, and kubelets post their status, all the time. Unless something is under way,
    /// the next regular round is soon enough for those.
    fn note_change(&self, is_everyday: bool) {
        if !is_everyday || self.is_busy.load(Relaxed) {
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn update_catalogue(&self, update: impl FnOnce(&mut Catalogue)) {
        update(&mut self.cluster.lock().catalogue);
    }

    pub(crate) fn update_ledger(&self, stored: Stored) {
        self.cluster.lock().ledger = Some(stored);
        self.plan_is_stale.notify_one();
    }

    pub(crate) fn update_freezes(&self, freezes: Freezes) {
        self.cluster.lock().freezes = freezes;
        self.plan_is_stale.notify_one();
    }

    pub(crate) fn update_api_outage(&self, outage: Option<ApiOutage>) {
        let is_out = outage.is_some();
        let was_out = std::mem::replace(&mut self.cluster.lock().api_outage, outage).is_some();
        if is_out != was_out {
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn update_troubles(&self, troubles: Vec<BackendError>) {
        let cluster = &mut *self.cluster.lock();
        if cluster.troubles != troubles {
            cluster.troubles = troubles;
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn handle_end_of_stream(&self, name: &str) {
        if let Some(state) = self.cluster.lock().nodes.get_mut(name) {
            state.handle_end_of_stream();
        }
    }

    /// Only for a node of the cluster, so that reports cannot grow the hub.
    pub(crate) fn take_report(
        &self,
        now: Moment,
        name: &str,
        mut report: Report,
        host: Option<HostFacts>,
    ) -> Result<(), Rejection> {
        let ClusterState { nodes, pods, usage, catalogue, .. } = &mut *self.cluster.lock();
        let state = nodes.get_mut(name).ok_or(Rejection::NoSuchNode)?;
        if !state.may_report(now) {
            return Err(Rejection::TooOften);
        }
        pods.name_those_in(&mut report, name);
        let policy = self.policy();
        let policy = policy.of_pool(&state.node.pool);
        if let Some(events) = &self.events
            && self.leads()
            && policy.marks_nodes()
        {
            events.tell_of_findings(&report, name, pods);
        }
        let seconds = now.unix_seconds();
        let residents = || pods.residents_of(name);
        let exposed = self.exposures.lock().note_report(seconds, &state.node, &report, residents);
        // They are large, and nothing else reads them.
        report.recent_losses = Vec::new();
        if let Some(events) = self.events.as_ref().filter(|_| policy.marks_nodes()) {
            events.follow_losses(exposed, catalogue);
        }
        if let Some((interval, verdict)) = state.interval_until(&report, now) {
            count_usage(usage.entry(state.node.pool.clone()).or_default(), verdict, &interval);
            self.history.lock().note_interval(seconds, &state.node, &interval);
        }
        if let Some((harm, episode)) = report.harm.as_ref().zip(report.verdict.episode.as_ref()) {
            // At once, since this may be the last report of an agent that is being restarted.
            self.history.lock().note_harm(name, episode, harm.clone());
        }
        state.handle_report(report, host, policy.verdict.finding_reach(), now);
        self.activity.reports.fetch_add(1, Relaxed);
        self.publish_news_of(now, state);
        Ok(())
    }
}
