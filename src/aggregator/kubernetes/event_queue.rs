//! Decides which Events are written, when there are more than the API server should get.

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{
    breach_events::{Breach, BreachEvents},
    events,
};
use crate::{
    aggregator::state::{ClusterState, Pods},
    cluster::Event,
    config::Policy,
    model::{Moment, Report, State},
    rebalance::ledger::ActionRecord,
};

const LENGTH: usize = 1024;
/// Events of noise come again with the next report, so they leave this much room for actions.
const KEPT_FOR_ACTIONS: usize = 896;

#[derive(Debug)]
pub(crate) struct EventQueue {
    queue: mpsc::Sender<Event>,
    breaches: Mutex<BreachEvents>,
}

impl EventQueue {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Event>) {
        let (queue, events) = mpsc::channel(LENGTH);
        (Self { queue, breaches: Mutex::default() }, events)
    }

    pub(crate) fn tell_of_an_action(&self, record: &ActionRecord) {
        self.send([events::of_action(record)]);
    }

    /// `report` has its pods named.
    pub(crate) fn tell_of_findings(&self, report: &Report, node: &str, pods: &Pods) {
        self.send(events::of_report(report, node, pods).into_iter().take(self.room()));
    }

    pub(crate) fn tell_of_breaches(&self, now: Moment, cluster: &ClusterState, policy: &Policy) {
        let mut breaches = Vec::new();
        for state in cluster.nodes.values().filter(|it| it.node.verdict.state == State::Breached) {
            if policy.of_pool(&state.node.pool).marks_nodes()
                && let Some(report) = state.recent(now)
            {
                let pods = cluster.pods.all_on(&state.node.name).iter().map(|pod| &**pod);
                let pods = pods.filter(|pod| !pod.is_leaving()).collect();
                breaches.push(Breach { node: state.node.clone(), harm: report.harm.clone(), pods });
            }
        }
        self.send(self.breaches.lock().due(now, &breaches, self.room()));
    }

    fn room(&self) -> usize {
        self.queue.capacity().saturating_sub(KEPT_FOR_ACTIONS)
    }

    fn send(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| _ = self.queue.try_send(event));
    }
}
