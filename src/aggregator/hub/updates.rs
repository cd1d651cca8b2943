//! What the watches and the agents tell the hub.

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed};

use super::{Hub, Rejection};
use crate::{
    aggregator::kubernetes::events,
    cluster::{CatalogueUpdate, Event, Update},
    model::Moment,
    rebalance::{
        ledger::Stored,
        view::{ApiOutage, BackendError, Freezes, GameServer, Node, Pod},
    },
    rpc::v1,
};

/// An agent sends at most five a second.
const REPORTS_A_SECOND: u32 = 30;
const REPORTS_AT_ONCE: u32 = 200;

impl Hub {
    pub(crate) fn update_nodes(&self, now: Moment, update: Update<Node>) {
        let known = &mut *self.lock();
        let (set, removed) = match update {
            Update::Set(name, node) => (vec![(name, node)], Vec::new()),
            Update::Remove(name) => (Vec::new(), vec![name]),
            Update::All(nodes) => {
                known.nodes_listed = true;
                let listed: BTreeSet<_> = nodes.iter().map(|(name, _)| name).collect();
                let gone =
                    known.nodes.keys().filter(|name| !listed.contains(name)).cloned().collect();
                (nodes, gone)
            }
        };
        let mut is_everyday = set.len() == 1 && removed.is_empty();
        for (name, node) in set {
            let record = known.nodes.entry(name).or_default();
            known.nodes_version = known.nodes_version.max(node.version);
            is_everyday =
                is_everyday && node == Node { version: node.version, ..record.node.clone() };
            record.update(node);
            self.publish_news_of(now, record);
        }
        for name in removed.into_iter().filter(|name| known.nodes.remove(name).is_some()) {
            self.feed.publish_removal(name);
        }
        self.note_change(is_everyday);
    }

    pub(crate) fn update_pods(&self, update: Update<Pod>) {
        if self.lock().pods.update(update) {
            self.note_change(true);
        }
    }

    pub(crate) fn update_game_servers(&self, update: Update<GameServer>) {
        self.lock().pods.update_servers(update);
        self.note_change(true);
    }

    /// Pods come and go, and kubelets post their status, all the time. Unless something is under way,
    /// the next regular round is soon enough for those.
    fn note_change(&self, is_everyday: bool) {
        if !is_everyday || self.is_busy.load(Relaxed) {
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn update_catalogue(&self, update: CatalogueUpdate) {
        let known = &mut *self.lock();
        known.attach_limits_listed |= matches!(update, CatalogueUpdate::AttachLimits(_));
        known.namespaces_listed |= matches!(update, CatalogueUpdate::Namespaces(_));
        update.apply(&mut known.catalogue);
    }

    pub(crate) fn update_ledger(&self, stored: Stored) {
        self.lock().ledger = Some(stored);
        self.plan_is_stale.notify_one();
    }

    pub(crate) fn update_freezes(&self, freezes: Freezes) {
        self.lock().freezes = freezes;
        self.plan_is_stale.notify_one();
    }

    pub(crate) fn update_api_outage(&self, outage: Option<ApiOutage>) {
        let is_out = outage.is_some();
        let was_out = std::mem::replace(&mut self.lock().api_outage, outage).is_some();
        if is_out != was_out {
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn update_troubles(&self, troubles: Vec<BackendError>) {
        let known = &mut *self.lock();
        if known.troubles != troubles {
            known.troubles = troubles;
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn handle_end_of_stream(&self, name: &str) {
        if let Some(record) = self.lock().nodes.get_mut(name) {
            record.handle_end_of_stream();
        }
    }

    /// Only for a node of the cluster, so that reports cannot grow the hub.
    pub(crate) fn take_report(
        &self,
        now: Moment,
        name: &str,
        mut report: v1::Report,
        host: Option<v1::Host>,
    ) -> Result<(), Rejection> {
        let known = &mut *self.lock();
        let record = known.nodes.get_mut(name).ok_or(Rejection::NoSuchNode)?;
        if !record.pace.allows(now, REPORTS_A_SECOND, REPORTS_AT_ONCE) {
            return Err(Rejection::TooOften);
        }
        known.pods.name_those_in(&mut report, name);
        let policy = self.policy_of(record);
        if let Some(queue) = self.events.as_ref().filter(|_| self.leads() && policy.marks_nodes()) {
            let notices = events::of_report(&report, name, &known.pods).into_iter();
            let has_room = |_: &Event| queue.capacity() > events::KEPT_FOR_ACTIONS;
            notices.take_while(has_room).for_each(|notice| _ = queue.try_send(notice));
        }
        if let Some(earlier) = record.recent(now) {
            known.usage.entry(record.node.pool.clone()).or_default().add(earlier, now);
            let loss = earlier.loss_until(&report, now, record.cpus());
            self.history.lock().note_loss(now.unix_seconds(), &record.node, &loss);
        }
        if let Some(harm) = report.harm.clone().and_then(v1::Harm::read)
            && let Some(episode) = report.verdict().episode
        {
            // At once, since this may be the last report of an agent that is being restarted.
            self.history.lock().note_harm(name, &episode, harm);
        }
        record.handle_report(report, host, policy.verdict.finding_reach(), now);
        self.activity.reports.fetch_add(1, Relaxed);
        self.publish_news_of(now, record);
        Ok(())
    }
}
