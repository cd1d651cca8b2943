//! Everything that the aggregator knows, behind one lock that is never held across an await.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{Notify, mpsc, watch},
    time::sleep,
};

use super::{
    breach_events::{Breach, BreachEvents},
    clock::Clock,
    events,
    feed::Feed,
    history_keeper::HistoryKeeper,
    metrics::Activity,
    notice_keeper::NoticeKeeper,
    pods::Pods,
    record::Record,
    usage::Usage,
};
use crate::{
    cluster::{
        Notice,
        watch::{CatalogueUpdate, Update},
    },
    config::{Config, Mode, Policy, PoolPolicy},
    model::{Moment, Platform, State},
    notify::Notifier,
    rebalance::{
        ClusterView, Plan, Step,
        executor::{EarlierRecords, Executor, News},
        ledger::Stored,
        view::{ApiOutage, Catalogue, Freezes, GameServer, Node, Pod, Trouble},
    },
    rpc::v1,
};

/// An agent sends at most five a second.
const REPORTS_A_SECOND: u32 = 30;
const REPORTS_AT_ONCE: u32 = 200;
/// Longer than an agent waits between two attempts.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Rejection {
    NoSuchNode,
    TooOften,
}

#[derive(Debug)]
pub(crate) struct Hub {
    pub(super) policy: Policy,
    pub(super) platform: Platform,
    pub(super) clock: Clock,
    known: Mutex<Known>,
    /// Apart from `known`, so that the Lease never waits for that lock.
    leads_until: watch::Sender<Option<Moment>>,
    pub(super) feed: Feed,
    events: Option<mpsc::Sender<Notice>>,
    /// Its lock may be taken while `known` is held, and never the other way round.
    pub(super) history: HistoryKeeper,
    pub(super) notifier: Notifier,
    pub(super) notices: NoticeKeeper,
    pub(super) plan_is_stale: Notify,
    /// The last round wrote something, or waits for more than time.
    pub(super) is_busy: AtomicBool,
    pub(super) activity: Activity,
    pub(super) is_a_demo: bool,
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
    namespaces_listed: bool,
    /// By pool.
    usage: BTreeMap<String, Usage>,
    /// Until the executor takes it.
    ledger: Option<Stored>,
    api_outage: Option<ApiOutage>,
    troubles: Vec<Trouble>,
    freezes: Freezes,
    breach_events: BreachEvents,
}

impl Hub {
    pub(crate) fn new(config: &Config, events: Option<mpsc::Sender<Notice>>) -> Self {
        let feed = Feed::new();
        if config.mode == Mode::Observe {
            // There is no ledger, and no deed.
            feed.recall_deeds(std::iter::empty(), 0);
        }
        Self {
            policy: Policy::resolve(config),
            platform: Platform::Kubernetes,
            clock: Clock::start(),
            known: Mutex::default(),
            leads_until: watch::Sender::new(None),
            feed,
            events,
            history: HistoryKeeper::default(),
            notifier: Notifier::default(),
            notices: NoticeKeeper::default(),
            plan_is_stale: Notify::new(),
            is_busy: true.into(),
            activity: Activity::default(),
            is_a_demo: false,
        }
    }

    /// It leads with no Lease, and says of all that it shows that it is made up.
    pub(crate) fn for_a_demo(config: &Config) -> Self {
        let hub = Self { is_a_demo: true, ..Self::new(config, None) };
        hub.lead_for_ever();
        hub
    }

    /// For `local`, which has no Lease and no store.
    pub(crate) fn alone(config: &Config) -> anyhow::Result<Self> {
        let hub = Self { notifier: Notifier::new(config)?, ..Self::new(config, None) };
        hub.lead_for_ever();
        Ok(hub)
    }

    pub(super) fn on(self, platform: Platform, notifier: Notifier) -> Self {
        Self { platform, notifier, ..self }
    }

    pub(super) fn lead_for_ever(&self) {
        self.lead_until(Some(Moment::START + Duration::MAX));
    }

    pub(crate) fn now(&self) -> Moment {
        self.clock.now()
    }

    pub(super) fn lead_until(&self, deadline: Option<Moment>) {
        self.leads_until.send_replace(deadline);
    }

    pub(super) fn leads(&self) -> bool {
        Some(self.now()) < *self.leads_until.borrow()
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

    pub(super) fn update_freezes(&self, freezes: Freezes) {
        self.lock().freezes = freezes;
        self.plan_is_stale.notify_one();
    }

    /// Those in force.
    pub(super) fn freezes(&self) -> Freezes {
        self.lock().freezes.at(self.now().unix_seconds())
    }

    pub(super) fn update_api_outage(&self, outage: Option<ApiOutage>) {
        let is_out = outage.is_some();
        let was_out = std::mem::replace(&mut self.lock().api_outage, outage).is_some();
        if is_out != was_out {
            self.plan_is_stale.notify_one();
        }
    }

    pub(super) fn update_troubles(&self, troubles: Vec<Trouble>) {
        let known = &mut *self.lock();
        if known.troubles != troubles {
            known.troubles = troubles;
            self.plan_is_stale.notify_one();
        }
    }

    pub(super) fn handle_end_of_stream(&self, name: &str) {
        if let Some(record) = self.lock().nodes.get_mut(name) {
            record.handle_end_of_stream();
        }
    }

    /// Only for a node of the cluster, so that reports cannot grow the hub.
    pub(super) fn take_report(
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
            let has_room = |_: &Notice| queue.capacity() > events::KEPT_FOR_ACTIONS;
            notices.take_while(has_room).for_each(|notice| _ = queue.try_send(notice));
        }
        if let Some(earlier) = record.recent(now) {
            known.usage.entry(record.node.pool.clone()).or_default().add(earlier, now);
            let loss = earlier.loss_until(&report, now, record.cpus());
            self.history.lock().note_loss(now.unix_seconds(), &record.node, &loss);
        }
        if let Some((episode, harm)) =
            report.verdict().episode.zip(report.harm.clone().and_then(v1::Harm::read))
        {
            // At once, since this may be the last report of an agent that is being restarted.
            self.history.lock().note_harm(name, &episode, harm);
        }
        record.handle_report(report, host, policy.verdict.finding_reach(), now);
        self.activity.reports.fetch_add(1, Relaxed);
        self.publish_news_of(now, record);
        Ok(())
    }

    pub(super) fn begin_round(&self, now: Moment, executor: &mut Executor) -> Option<ClusterView> {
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

    fn view_of(&self, known: &Known, now: Moment) -> Option<ClusterView> {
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
    pub(super) fn end_round(&self, executor: &mut Executor) {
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

    fn tell_pods_of_breaches(&self, known: &mut Known) {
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

    pub(super) fn each_node<T>(&self, read: impl Fn(&Record, Mode, Moment) -> T) -> Vec<T> {
        let now = self.now();
        self.lock()
            .nodes
            .values()
            .map(|record| read(record, self.policy_of(record).mode, now))
            .collect()
    }

    pub(super) fn with_node<T>(&self, name: &str, read: impl Fn(&Record, &Pods) -> T) -> Option<T> {
        let known = self.lock();
        Some(read(known.nodes.get(name)?, &known.pods))
    }

    pub(super) fn policy_of(&self, record: &Record) -> &PoolPolicy {
        self.policy.of_pool(&record.node.pool)
    }

    pub(super) fn usage(&self) -> BTreeMap<String, Usage> {
        self.lock().usage.clone()
    }

    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.feed.plan()
    }

    pub(super) fn check_ready(&self) -> Result<(), tonic::Status> {
        let waiting = || tonic::Status::unavailable("the aggregator is still starting");
        self.plan().map(drop).ok_or_else(waiting)
    }

    pub(crate) async fn first_plan(&self) {
        self.feed.first_plan().await;
    }

    pub(super) fn has_just_started(&self) -> bool {
        self.clock.uptime() < TIME_TO_RECONNECT
    }

    /// Before any host can join, so that only one with a past is told of as a repeat. On Kubernetes
    /// the first round does it, since the Nodes must have been listed.
    pub(super) fn open_the_outbox(&self) {
        if self.platform != Platform::Kubernetes {
            let known = self.lock();
            self.fill_the_outbox(&known.nodes, &known.freezes);
        }
    }

    /// Ends once every agent that has left marks has reported, or has had the time to.
    pub(super) async fn first_reports(&self) {
        while self.has_just_started() && self.lock().nodes.values().any(|it| it.is_awaited()) {
            sleep(Duration::from_millis(200)).await;
        }
    }

    fn publish_news_of(&self, now: Moment, record: &mut Record) {
        if let Some(node) = record.news(self.policy_of(record).mode, now) {
            self.feed.publish_node(node);
            self.plan_is_stale.notify_one();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
