//! The parts that the aggregator's loops share.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::sleep};

use super::{activity::Activity, clock::Clock, feed::Feed, leadership::Leadership};
use crate::{
    aggregator::{
        history::{HistoryStore, NoticeStore},
        kubernetes::EventQueue,
        state::{ClusterState, NodeState, Pods},
    },
    config::{Config, Mode, Policy},
    model::{Freezes, Moment, Platform},
    notify::Notifier,
    rebalance::Plan,
    rpc::{v1, wire::Twin},
};

/// Longer than an agent waits between two attempts.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct Hub {
    pub(crate) policy: Policy,
    pub(crate) platform: Platform,
    pub(crate) clock: Clock,
    /// Its lock is never held across an await.
    cluster: Mutex<ClusterState>,
    pub leadership: Leadership,
    pub feed: Feed,
    pub events: Option<EventQueue>,
    /// Its lock may be taken while that of `cluster` is held, and never the other way round.
    pub(crate) history: HistoryStore,
    pub(crate) notifier: Notifier,
    pub(crate) notices: NoticeStore,
    pub(crate) plan_is_stale: Notify,
    /// The last round wrote something, or waits for more than time.
    pub(crate) is_busy: AtomicBool,
    pub(crate) activity: Activity,
    pub(crate) is_a_demo: bool,
}

impl Hub {
    pub(crate) fn new(config: &Config, events: Option<EventQueue>) -> Self {
        let feed = Feed::new();
        if config.mode == Mode::Observe {
            // There is no ledger, and no deed.
            feed.recall_actions(std::iter::empty(), 0);
        }
        Self {
            policy: Policy::resolve(config),
            platform: Platform::Kubernetes,
            clock: Clock::start(),
            cluster: Mutex::default(),
            leadership: Leadership::default(),
            feed,
            events,
            history: HistoryStore::default(),
            notifier: Notifier::default(),
            notices: NoticeStore::default(),
            plan_is_stale: Notify::new(),
            is_busy: true.into(),
            activity: Activity::default(),
            is_a_demo: false,
        }
    }

    /// It leads with no Lease, and says of all that it shows that it is made up.
    pub(crate) fn for_a_demo(config: &Config) -> Self {
        let hub = Self { is_a_demo: true, ..Self::new(config, None) };
        hub.leadership.hold_for_ever();
        hub
    }

    /// For `local`, which has no Lease and no store.
    pub(crate) fn alone(config: &Config) -> anyhow::Result<Self> {
        let hub = Self { notifier: Notifier::new(config)?, ..Self::new(config, None) };
        hub.leadership.hold_for_ever();
        Ok(hub)
    }

    pub(crate) fn on(self, platform: Platform, notifier: Notifier) -> Self {
        Self { platform, notifier, ..self }
    }

    pub(crate) fn now(&self) -> Moment {
        self.clock.now()
    }

    pub(crate) fn leads(&self) -> bool {
        self.leadership.holds_at(self.now())
    }

    /// Those in force.
    pub(crate) fn freezes(&self) -> Freezes {
        self.lock().freezes.at(self.now().unix_seconds())
    }

    pub(crate) fn each_node<T>(&self, read: impl Fn(&NodeState, &Policy, Moment) -> T) -> Vec<T> {
        let now = self.now();
        self.lock().nodes.values().map(|state| read(state, &self.policy, now)).collect()
    }

    pub(crate) fn with_node<T>(
        &self,
        name: &str,
        read: impl Fn(&NodeState, &Pods) -> T,
    ) -> Option<T> {
        let cluster = self.lock();
        Some(read(cluster.nodes.get(name)?, &cluster.pods))
    }

    pub(crate) fn plan(&self) -> Option<Arc<Plan>> {
        self.feed.plan()
    }

    pub(crate) fn check_ready(&self) -> Result<(), tonic::Status> {
        let waiting = || tonic::Status::unavailable("the aggregator is still starting");
        self.plan().map(drop).ok_or_else(waiting)
    }

    pub(crate) async fn first_plan(&self) {
        self.feed.first_plan().await;
    }

    pub(crate) fn has_just_started(&self) -> bool {
        self.clock.uptime() < TIME_TO_RECONNECT
    }

    /// Before any host can join, so that only one with a past is told of as a repeat. On Kubernetes
    /// the first round does it, since the Nodes must have been listed.
    pub(crate) fn open_the_outbox(&self) {
        if self.platform != Platform::Kubernetes {
            let cluster = self.lock();
            self.fill_the_outbox(&cluster.nodes, &cluster.freezes);
        }
    }

    /// Ends once every agent that has left marks has reported, or has had the time to.
    pub(crate) async fn first_reports(&self) {
        while self.has_just_started() && self.lock().nodes.values().any(|it| it.is_awaited()) {
            sleep(Duration::from_millis(200)).await;
        }
    }

    pub(super) fn publish_news_of(&self, now: Moment, state: &mut NodeState) {
        if let Some(node) = state.news(&self.policy, now) {
            self.feed.publish_node(v1::Node::of(node));
            self.plan_is_stale.notify_one();
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, ClusterState> {
        self.cluster.lock()
    }
}
