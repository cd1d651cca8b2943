//! Everything that the aggregator knows, behind one lock that is never held across an await.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering::Relaxed},
};

use tokio::{
    sync::{Notify, broadcast, mpsc, watch},
    time::Instant,
};

use super::{
    metrics::Activity,
    notices::{self, Notice},
    pods::Pods,
    record::Record,
};
use crate::{
    cluster::watch::Update,
    config::Mode,
    rebalance::{
        ClusterView, Plan,
        view::{Node, Pod},
    },
    rpc::v1::{self, watch_response::Item},
};

/// More than the largest cluster has nodes, which can all change at once.
const CHANGES_KEPT: usize = 8192;

#[derive(Debug)]
pub(crate) struct Hub {
    mode: Mode,
    known: Mutex<Known>,
    /// `None` until both watches have caught up.
    plan: watch::Sender<Option<Arc<Plan>>>,
    changes: broadcast::Sender<Change>,
    notices: Option<mpsc::Sender<Notice>>,
    pub(super) plan_is_stale: Notify,
    pub(super) activity: Activity,
}

/// Small, so that changes which wait for a stalled consumer do not keep old plans alive.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Item(Arc<Item>),
    Plan,
}

#[derive(Debug, Default)]
struct Known {
    nodes: BTreeMap<String, Record>,
    nodes_listed: bool,
    pods: Pods,
}

impl Hub {
    pub(crate) fn new(mode: Mode, notices: Option<mpsc::Sender<Notice>>) -> Self {
        Self {
            mode,
            known: Mutex::default(),
            plan: watch::Sender::new(None),
            changes: broadcast::Sender::new(CHANGES_KEPT),
            notices,
            plan_is_stale: Notify::new(),
            activity: Activity::default(),
        }
    }

    pub(crate) fn update_nodes(&self, update: Update<Node>) {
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
        for (name, node) in set {
            let record = known.nodes.entry(name).or_insert_with(|| Record::new(Node::default()));
            record.node = node;
            self.tell_of(record);
        }
        for name in removed.into_iter().filter(|name| known.nodes.remove(name).is_some()) {
            self.tell(Change::Item(Arc::new(Item::RemovedNode(name))));
        }
        self.plan_is_stale.notify_one();
    }

    pub(crate) fn update_pods(&self, update: Update<Pod>) {
        let changed = self.lock().pods.update(update);
        // An empty plan does not depend on pods.
        if changed && self.plan().is_none_or(|plan| !plan.steps.is_empty()) {
            self.plan_is_stale.notify_one();
        }
    }

    /// Returns false for a node that is not in the cluster, so that reports cannot grow the hub.
    pub(super) fn take_report(
        &self,
        name: &str,
        mut report: v1::Report,
        host: Option<v1::Host>,
    ) -> bool {
        let known = &mut *self.lock();
        let Some(record) = known.nodes.get_mut(name) else { return false };
        known.pods.name_those_in(&mut report, name);
        if let Some(queue) = self.notices.as_ref().filter(|_| self.mode != Mode::Observe) {
            notices::of(&report, name, &known.pods)
                .into_iter()
                .for_each(|notice| _ = queue.try_send(notice));
        }
        record.hear(report, host, Instant::now());
        self.activity.reports.fetch_add(1, Relaxed);
        self.tell_of(record);
        true
    }

    pub(super) fn notice_silence(&self) {
        let now = Instant::now();
        for record in self.lock().nodes.values_mut().filter(|record| record.fell_silent(now)) {
            tracing::warn!(node = record.node.name, "its agent has fallen silent");
            self.tell_of(record);
        }
    }

    /// `None` until both watches have caught up: half a cluster would give a wrong budget.
    pub(super) fn view(&self) -> Option<ClusterView> {
        let nodes = self.each_node(Record::joined);
        let known = self.lock();
        let needs_pods = nodes.iter().any(|node| node.verdict.state.is_breached());
        (known.nodes_listed && known.pods.listed).then(|| ClusterView {
            pods: if needs_pods { known.pods.all() } else { Vec::new() },
            nodes,
            wide_events: self.plan().map(|plan| plan.wide_events.clone()).unwrap_or_default(),
        })
    }

    pub(super) fn each_node<T>(&self, read: impl Fn(&Record, Mode, Instant) -> T) -> Vec<T> {
        let now = Instant::now();
        self.lock().nodes.values().map(|record| read(record, self.mode, now)).collect()
    }

    pub(super) fn node(&self, name: &str) -> Option<v1::GetNodeResponse> {
        let known = self.lock();
        let record = known.nodes.get(name)?;
        let latest = record.latest.as_ref();
        Some(v1::GetNodeResponse {
            node: Some(record.summary(self.mode, Instant::now())),
            report: latest.map(|(_, report)| report.clone()),
            report_age_seconds: latest.map(|(at, _)| at.elapsed().as_secs_f64()),
            host: record.host.clone(),
        })
    }

    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.borrow().clone()
    }

    pub(crate) async fn first_plan(&self) {
        let _ = self.plan.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) fn publish(&self, plan: &Arc<Plan>) {
        if self.plan.send_replace(Some(Arc::clone(plan))).is_none_or(|earlier| earlier != *plan) {
            self.tell(Change::Plan);
        }
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    pub(super) fn watchers(&self) -> usize {
        self.changes.receiver_count()
    }

    fn tell_of(&self, record: &mut Record) {
        if let Some(node) = record.news(self.mode, Instant::now()) {
            self.tell(Change::Item(Arc::new(Item::Node(node))));
            self.plan_is_stale.notify_one();
        }
    }

    fn tell(&self, change: Change) {
        // It fails only when nobody is watching.
        let _ = self.changes.send(change);
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
