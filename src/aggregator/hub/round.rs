//! The view that a round gets from the hub, and what is told of the round afterwards.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::Hub;
use crate::{
    aggregator::state::ClusterState,
    history::Exposure,
    model::Moment,
    present::PastAction,
    rebalance::{
        ClusterView, Plan, Step,
        executor::{EarlierRecords, Executor, News},
        ledger::ActionRecord,
    },
    rpc::{v1, wire::Twin},
};

impl Hub {
    pub(crate) fn begin_round(&self, now: Moment, executor: &mut Executor) -> Option<ClusterView> {
        let cluster = &mut *self.cluster.lock();
        for state in cluster.nodes.values_mut() {
            if state.fell_silent(now) {
                tracing::warn!(node = state.node.name, "its agent has fallen silent");
            }
            if state.fell_silent(now) || state.disagrees() {
                self.publish_news_of(now, state);
            }
        }
        if let Some(stored) = cluster.ledger.take() {
            executor.store.handle_ledger(stored);
        }
        let pools: BTreeSet<_> = cluster.nodes.values().map(|state| &state.node.pool).collect();
        let exists =
            |pool: &String| pools.contains(pool) || self.policy().of_pool(pool).declared.is_some();
        cluster.usage.retain(|pool, _| exists(pool));
        self.activity.keep_pools(exists);
        let mut view = cluster.view(now, self.platform, &self.policy())?;
        view.troubles.extend(self.trouble_with_notices());
        Some(view)
    }

    pub(crate) fn view(&self) -> Option<ClusterView> {
        self.cluster.lock().view(self.now(), self.platform, &self.policy())
    }

    /// To consumers, and what follows from it to the agents.
    pub(crate) fn publish_plan(&self, now: Moment, plan: &Arc<Plan>) {
        let ClusterState { nodes, peers, .. } = &mut *self.cluster.lock();
        peers.renew(
            now,
            nodes.values().filter_map(|it| Some((&it.node, it.host.as_ref(), it.recent(now)?))),
        );
        for (name, state) in nodes {
            state.guide(plan.emptied.get(name), &peers.of(&state.node, state.host.as_ref()));
        }
        self.feed.publish_plan(plan);
    }

    /// Every replica tells its consumers of an action. The one that took it also leaves the Event.
    pub(crate) fn end_round(&self, executor: &mut Executor) {
        self.activity.moves_in_flight.store(executor.moves_in_flight() as u64, Relaxed);
        let (cluster, now) = (&mut *self.cluster.lock(), self.now());
        let dated =
            |record: &ActionRecord| PastAction { t: now.unix_seconds(), record: record.clone() };
        if let Some(EarlierRecords { records, complete_after }) =
            executor.store.take_earlier_records()
        {
            self.feed.recall_actions(records.iter().map(dated).map(v1::Deed::of), complete_after);
        }
        cluster.pods_on_the_move = executor.pods_on_the_move();
        let mut actions = Vec::new();
        for News { record, is_own } in executor.store.take_news() {
            if let Some(state) = cluster.nodes.get_mut(record.step.node.as_deref().unwrap_or("")) {
                state.note(dated(&record));
            }
            self.feed.publish_action(v1::Deed::of(dated(&record)));
            if is_own {
                self.activity.count(&record);
                self.events.iter().for_each(|events| events.tell_of_an_action(&record));
                let outcome = <&str>::from(record.outcome);
                let Step { action, node, pod, code, reason, .. } = &record.step;
                tracing::info!(%action, outcome, node, pod, %code, reason, "acted");
            }
            actions.push(record);
        }
        self.follow_incidents(&cluster.nodes, &cluster.pods, &actions);
        self.fill_the_outbox(&cluster.nodes, &cluster.freezes);
        self.exposures.lock().end_round(now.unix_seconds());
        cluster.pods.forget_the_departed(now.unix_seconds());
        match &self.events {
            Some(events) if self.leads() => {
                events.tell_of_breaches(now, cluster, &self.policy());
                if !self.exposures.is_unread() {
                    let may_be_told =
                        |it: &&Exposure| self.policy().of_pool(&it.pool).marks_nodes();
                    events.recall_losses(now, self.exposures.lock().all().filter(may_be_told));
                }
                events.tell_of_losses(now, &self.history.lock());
            }
            Some(events) => events.leave_losses_to_the_leader(now),
            None => {}
        }
    }
}
