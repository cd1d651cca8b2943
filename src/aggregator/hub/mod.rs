//! Everything that the aggregator knows, behind one lock that is never held across an await.

mod clock;
mod feed;
mod round;
mod updates;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use tokio::{
    sync::{Notify, mpsc, watch},
    time::sleep,
};

use super::{
    history::{HistoryKeeper, NoticeKeeper},
    kubernetes::BreachEvents,
    metrics::Activity,
    state::{NodeState, Pods, usage::Usage},
};
use crate::{
    cluster::Event,
    config::{Config, Mode, Policy, PoolPolicy},
    model::{Moment, Platform},
    notify::Notifier,
    rebalance::{
        Plan,
        ledger::Stored,
        view::{ApiOutage, BackendError, Catalogue, Freezes},
    },
};
use clock::Clock;
use feed::Feed;

pub(crate) use feed::{Change, Expired};

/// Longer than an agent waits between two attempts.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(20);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    NoSuchNode,
    TooOften,
}

#[derive(Debug)]
pub(crate) struct Hub {
    pub(super) policy: Policy,
    pub(super) platform: Platform,
    pub(super) clock: Clock,
    known: Mutex<ClusterState>,
    /// Apart from `known`, so that the Lease never waits for that lock.
    leads_until: watch::Sender<Option<Moment>>,
    pub(super) feed: Feed,
    events: Option<mpsc::Sender<Event>>,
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
struct ClusterState {
    /// Boxed, since a third of the places in a map stand empty.
    nodes: BTreeMap<String, Box<NodeState>>,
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
    troubles: Vec<BackendError>,
    freezes: Freezes,
    breach_events: BreachEvents,
}

impl Hub {
    pub(crate) fn new(config: &Config, events: Option<mpsc::Sender<Event>>) -> Self {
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

    /// Those in force.
    pub(super) fn freezes(&self) -> Freezes {
        self.lock().freezes.at(self.now().unix_seconds())
    }

    pub(super) fn each_node<T>(&self, read: impl Fn(&NodeState, Mode, Moment) -> T) -> Vec<T> {
        let now = self.now();
        self.lock()
            .nodes
            .values()
            .map(|record| read(record, self.policy_of(record).mode, now))
            .collect()
    }

    pub(super) fn with_node<T>(
        &self,
        name: &str,
        read: impl Fn(&NodeState, &Pods) -> T,
    ) -> Option<T> {
        let known = self.lock();
        Some(read(known.nodes.get(name)?, &known.pods))
    }

    pub(super) fn policy_of(&self, record: &NodeState) -> &PoolPolicy {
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

    fn publish_news_of(&self, now: Moment, record: &mut NodeState) {
        if let Some(node) = record.news(self.policy_of(record).mode, now) {
            self.feed.publish_node(node);
            self.plan_is_stale.notify_one();
        }
    }

    fn lock(&self) -> MutexGuard<'_, ClusterState> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
