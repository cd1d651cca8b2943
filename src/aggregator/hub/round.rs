//! The view that a round gets from the hub, and what is told of the round afterwards.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{ClusterState, Hub};
use crate::{
    aggregator::kubernetes::{Breach, events},
    model::{Moment, State},
    rebalance::{
        ClusterView, Step,
        executor::{EarlierRecords, Executor, News},
        view::Catalogue,
    },
    rpc::v1,
};

impl Hub {
    pub(crate) fn begin_round(&self, now: Moment, executor: &mut Executor) -> Option<ClusterView> {
        let known = &mut *self.lock();
        for record in known.nodes.values_mut() {
            if record.fell_silent(now) {
                tracing::warn!(node = record.node.name, "its agent has fallen silent");
            }
            if record.fell_silent(now) || record.disagrees() {
                self.publish_news_of(now, record);
            }
        }
        if let Some(stored) = known.ledger.take() {
            executor.handle_ledger(stored);
        }
        let pools: BTreeSet<_> = known.nodes.values().map(|record| &record.node.pool).collect();
        let exists =
            |pool: &String| pools.contains(pool) || self.policy.of_pool(pool).declared.is_some();
        known.usage.retain(|pool, _| exists(pool));
        self.activity.keep_pools(exists);
        self.view_of(known, now)
    }

    /// `None` until both watches have caught up: half a cluster would give a wrong budget.
    pub(crate) fn view(&self) -> Option<ClusterView> {
        self.view_of(&self.lock(), self.now())
    }

    fn view_of(&self, known: &ClusterState, now: Moment) -> Option<ClusterView> {
        (known.nodes_listed && known.pods.listed).then(|| ClusterView {
            platform: self.platform,
            unix_seconds: now.unix_seconds(),
            nodes: known
                .nodes
                .values()
                .map(|record| record.joined(self.policy_of(record).mode, now))
                .collect(),
            nodes_version: known.nodes_version,
            pods: known.pods.all(),
            // Whatever else is missing makes a pod unevaluated. A missing limit would be no limit.
            catalogue: Catalogue {
                claims: if known.attach_limits_listed {
                    known.catalogue.claims.clone()
                } else {
                    Arc::default()
                },
                awaits_namespaces: !known.namespaces_listed,
                ..known.catalogue.clone()
            },
            freezes: known.freezes.at(now.unix_seconds()),
            api_outage: known.api_outage.clone(),
            troubles: known.troubles.iter().cloned().chain(self.trouble_with_notices()).collect(),
        })
    }

    /// Every replica tells its consumers of an action. The one that took it also leaves the Event.
    pub(crate) fn end_round(&self, executor: &mut Executor) {
        self.activity.moves_in_flight.store(executor.moves_in_flight() as u64, Relaxed);
        let (known, now) = (&mut *self.lock(), self.now().unix_seconds());
        if let Some(EarlierRecords { records, complete_after }) = executor.take_earlier_records() {
            self.feed.recall_deeds(records.iter().map(|it| v1::Deed::of(it, now)), complete_after);
        }
        let mut deeds = Vec::new();
        for News { record, is_own } in executor.take_news() {
            let deed = v1::Deed::of(&record, now);
            if let Some(node) = known.nodes.get_mut(record.step.node.as_deref().unwrap_or("")) {
                node.note(deed.clone());
            }
            self.feed.publish_deed(deed);
            if is_own {
                self.activity.count(&record);
                if let Some(queue) = &self.events {
                    let _ = queue.try_send(events::of_action(&record));
                }
                let outcome = <&str>::from(record.outcome);
                let Step { action, node, pod, code, reason, .. } = &record.step;
                tracing::info!(%action, outcome, node, pod, %code, reason, "acted");
            }
            deeds.push(record);
        }
        self.follow_incidents(&known.nodes, &known.pods, &deeds);
        self.fill_the_outbox(&known.nodes, &known.freezes);
        self.tell_pods_of_breaches(known);
    }

    fn tell_pods_of_breaches(&self, known: &mut ClusterState) {
        let Some(queue) = self.events.as_ref().filter(|_| self.leads()) else { return };
        let (now, mut breaches) = (self.now(), Vec::new());
        for record in known.nodes.values().filter(|it| it.node.verdict.state == State::Breached) {
            if let Some(latest) =
                record.recent(now).filter(|_| self.policy_of(record).marks_nodes())
            {
                let pods = known.pods.all_on(&record.node.name).iter().map(|pod| &**pod);
                breaches.push(Breach {
                    node: record.node.clone(),
                    harm: latest.report.harm.clone().and_then(v1::Harm::read),
                    pods: pods.filter(|pod| !pod.is_leaving()).collect(),
                });
            }
        }
        let room = queue.capacity().saturating_sub(events::KEPT_FOR_ACTIONS);
        for notice in known.breach_events.due(now, &breaches, room) {
            let _ = queue.try_send(notice);
        }
    }
}
