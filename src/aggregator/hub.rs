//! Everything that the aggregator knows, behind one lock that is never held across an await.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use prost::Message;
use tokio::{
    sync::{Notify, broadcast, mpsc, watch},
    time::Instant,
};

use super::{metrics::Activity, notices, pods::Pods, record::Record, usage::Usage};
use crate::{
    cluster::{
        Notice,
        watch::{CatalogueUpdate, Update},
    },
    config::{Config, Mode},
    model::Moment,
    rebalance::{
        ClusterView, Plan,
        execute::{Executor, News, Stored},
        view::{Catalogue, GameServer, Node, Past, Pod},
    },
    rpc::v1::{self, watch_response::Item},
};

/// More than the largest cluster has nodes, which can all change at once.
const CHANGES_KEPT: usize = 8192;
/// Bytes. With `CHANGES_KEPT` it bounds what a stalled consumer keeps alive.
const LARGEST_CHANGE_KEPT: usize = 4096;

/// An agent sends at most five a second.
const REPORTS_A_SECOND: u32 = 30;
const REPORTS_AT_ONCE: u32 = 200;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Unheard {
    NoSuchNode,
    TooOften,
}

#[derive(Debug)]
pub(crate) struct Hub {
    pub(super) config: Config,
    /// With the Unix time then, so that moments can be shown.
    started: (Instant, Duration),
    known: Mutex<Known>,
    /// Apart from `known`, so that the Lease never waits for that lock.
    leads_until: watch::Sender<Option<Moment>>,
    /// `None` until both watches have caught up.
    plan: watch::Sender<Option<Arc<Plan>>>,
    changes: broadcast::Sender<Change>,
    notices: Option<mpsc::Sender<Notice>>,
    pub(super) plan_is_stale: Notify,
    /// The last round wrote something, or waits for more than time.
    pub(super) is_busy: AtomicBool,
    pub(super) activity: Activity,
}

/// Small, so that changes which wait for a stalled consumer do not keep old plans alive.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Item(Arc<Item>),
    /// Its name. It is looked up when its turn comes, as the plan is.
    LargeNode(String),
    Plan,
}

#[derive(Debug, Default)]
struct Known {
    /// Boxed, since a third of the places in a map stand empty.
    nodes: BTreeMap<String, Box<Record>>,
    nodes_listed: bool,
    nodes_version: u64,
    pods: Pods,
    catalogue: Catalogue,
    attach_limits_listed: bool,
    /// By pool.
    usage: BTreeMap<String, Usage>,
    /// Until the executor takes it, with when it arrived.
    ledger: Option<(Moment, Stored)>,
}

impl Hub {
    pub(crate) fn new(config: &Config, notices: Option<mpsc::Sender<Notice>>) -> Self {
        Self {
            config: config.clone(),
            started: (Instant::now(), UNIX_EPOCH.elapsed().unwrap_or_default()),
            known: Mutex::default(),
            leads_until: watch::Sender::new(None),
            plan: watch::Sender::new(None),
            changes: broadcast::Sender::new(CHANGES_KEPT),
            notices,
            plan_is_stale: Notify::new(),
            is_busy: true.into(),
            activity: Activity::default(),
        }
    }

    pub(crate) fn now(&self) -> Moment {
        Moment::START + self.started.1 + self.started.0.elapsed()
    }

    pub(super) fn lead_until(&self, deadline: Option<Moment>) {
        self.leads_until.send_replace(deadline);
    }

    pub(super) fn leads(&self) -> bool {
        Some(self.now()) < *self.leads_until.borrow()
    }

    /// `observe` only removes, which any replica may.
    pub(super) fn may_act(&self) -> bool {
        self.config.mode == Mode::Observe || self.leads()
    }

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
            self.tell_of(now, record);
        }
        for name in removed.into_iter().filter(|name| known.nodes.remove(name).is_some()) {
            self.tell(Change::Item(Arc::new(Item::RemovedNode(name))));
        }
        self.note_change(is_everyday);
    }

    pub(crate) fn update_pods(&self, update: Update<Pod>) {
        if self.lock().pods.update(update) {
            self.note_change(true);
        }
    }

    pub(super) fn update_game_servers(&self, update: Update<GameServer>) {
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

    pub(super) fn update_catalogue(&self, update: CatalogueUpdate) {
        let known = &mut *self.lock();
        known.attach_limits_listed |= matches!(update, CatalogueUpdate::AttachLimits(_));
        update.apply(&mut known.catalogue);
    }

    pub(super) fn update_ledger(&self, now: Moment, stored: Stored) {
        self.lock().ledger = Some((now, stored));
        self.plan_is_stale.notify_one();
    }

    /// Only for a node of the cluster, so that reports cannot grow the hub.
    pub(super) fn take_report(
        &self,
        now: Moment,
        name: &str,
        mut report: v1::Report,
        host: Option<v1::Host>,
    ) -> Result<(), Unheard> {
        let known = &mut *self.lock();
        let record = known.nodes.get_mut(name).ok_or(Unheard::NoSuchNode)?;
        if !record.pace.allows(now, REPORTS_A_SECOND, REPORTS_AT_ONCE) {
            return Err(Unheard::TooOften);
        }
        known.pods.name_those_in(&mut report, name);
        if let Some(queue) = self.notices.as_ref().filter(|_| self.leads()) {
            let notices = notices::of_report(&report, name, &known.pods).into_iter();
            let has_room = |_: &Notice| queue.capacity() > notices::KEPT_FOR_DEEDS;
            notices.take_while(has_room).for_each(|notice| _ = queue.try_send(notice));
        }
        if let Some(earlier) = record.recent(now) {
            known.usage.entry(record.node.pool.clone()).or_default().add(earlier, now);
        }
        record.hear(report, host, now);
        self.activity.reports.fetch_add(1, Relaxed);
        self.tell_of(now, record);
        Ok(())
    }

    pub(super) fn begin_round(&self, now: Moment, executor: &mut Executor) -> Option<ClusterView> {
        let known = &mut *self.lock();
        for record in known.nodes.values_mut().filter(|record| record.fell_silent(now)) {
            tracing::warn!(node = record.node.name, "its agent has fallen silent");
            self.tell_of(now, record);
        }
        if let Some((arrived, stored)) = known.ledger.take() {
            executor.hear(arrived, stored);
        }
        let pools: BTreeSet<_> = known.nodes.values().map(|record| &record.node.pool).collect();
        let exists = |pool: &String| pools.contains(pool) || self.config.pools.contains_key(pool);
        known.usage.retain(|pool, _| exists(pool));
        self.activity.keep_pools(exists);
        self.view_of(known, now)
    }

    /// `None` until both watches have caught up: half a cluster would give a wrong budget.
    pub(crate) fn view(&self) -> Option<ClusterView> {
        self.view_of(&self.lock(), self.now())
    }

    fn view_of(&self, known: &Known, now: Moment) -> Option<ClusterView> {
        (known.nodes_listed && known.pods.listed).then(|| ClusterView {
            nodes: known
                .nodes
                .values()
                .map(|record| record.joined(self.config.mode, now))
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
                ..known.catalogue.clone()
            },
            past: Past::default(),
        })
    }

    /// Every replica tells its consumers of a deed. The one that did it also leaves the Event.
    pub(super) fn end_round(&self, executor: &mut Executor) {
        self.activity.moves_in_flight.store(executor.moves_in_flight() as u64, Relaxed);
        for News { deed, is_own } in executor.take_news() {
            let told = v1::Deed::of(&deed, self.now().whole_seconds());
            if let Some(record) = self.lock().nodes.get_mut(deed.step.node.as_deref().unwrap_or(""))
            {
                record.note(told.clone());
            }
            self.tell(Change::Item(Arc::new(Item::Deed(told))));
            if is_own {
                self.activity.count(&deed);
                if let Some(queue) = &self.notices {
                    let _ = queue.try_send(notices::of_deed(&deed));
                }
                let (outcome, step) = (<&str>::from(deed.outcome), deed.step);
                let (action, node, pod, code) = (step.action, step.node, step.pod, step.code);
                tracing::info!(%action, outcome, node, pod, code, reason = step.reason, "acted");
            }
        }
    }

    pub(super) fn each_node<T>(&self, read: impl Fn(&Record, Mode, Moment) -> T) -> Vec<T> {
        let now = self.now();
        self.lock().nodes.values().map(|record| read(record, self.config.mode, now)).collect()
    }

    pub(super) fn with_node<T>(&self, name: &str, read: impl Fn(&Record, &Pods) -> T) -> Option<T> {
        let known = self.lock();
        Some(read(known.nodes.get(name)?, &known.pods))
    }

    pub(super) fn usage(&self) -> BTreeMap<String, Usage> {
        self.lock().usage.clone()
    }

    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.plan.borrow().clone()
    }

    pub(super) fn check_ready(&self) -> Result<(), tonic::Status> {
        let waiting = || tonic::Status::unavailable("the aggregator has not read the cluster yet");
        self.plan().map(drop).ok_or_else(waiting)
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

    fn tell_of(&self, now: Moment, record: &mut Record) {
        if let Some(node) = record.news(self.config.mode, now) {
            self.tell(if node.encoded_len() <= LARGEST_CHANGE_KEPT {
                Change::Item(Arc::new(Item::Node(node)))
            } else {
                Change::LargeNode(node.name)
            });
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
