//! The parts that the aggregator's loops share.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::{activity::Activity, clock::Clock, feed::Feed, leadership::Leadership};
use crate::{
    aggregator::{
        history::{NoticeStore, Store},
        kubernetes::EventQueue,
        state::{ClusterState, NodeState, Pods},
    },
    config::{Config, LiveConfig, Mode, Policy},
    history::{Exposures, History},
    model::{Freezes, Moment, Platform},
    notify::Notifier,
    rebalance::Plan,
    rpc::{v1, wire::Twin},
};

/// Longer than an agent waits between two attempts.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(20);

#[derive(Debug, Default)]
pub(crate) struct Hub {
    pub config: LiveConfig,
    pub platform: Platform,
    pub clock: Clock,
    /// Its lock is never held across an await.
    pub cluster: Mutex<ClusterState>,
    pub leadership: Leadership,
    pub feed: Feed,
    pub events: Option<EventQueue>,
    /// Its lock may be taken while that of `cluster` is held, and never the other way round.
    pub history: Store<History>,
    /// So may this one.
    pub exposures: Store<Exposures>,
    pub notifier: Notifier,
    pub notices: NoticeStore,
    pub plan_is_stale: Notify,
    /// The last round wrote something, or waits for more than time.
    pub is_busy: AtomicBool,
    pub activity: Activity,
    pub is_a_demo: bool,
}

impl Hub {
    pub(crate) fn new(config: &Config) -> Self {
        let hub =
            Self { config: LiveConfig::fixed(config), is_busy: true.into(), ..Self::default() };
        if config.mode == Mode::Observe {
            // There is no ledger, and no action.
            hub.feed.recall_actions(std::iter::empty(), 0);
        }
        hub
    }

    /// For `local` and the demo, which have no Lease and no store.
    pub(crate) fn alone(config: &Config) -> anyhow::Result<Self> {
        let hub = Self { notifier: Notifier::new(config)?, ..Self::new(config) };
        hub.leadership.hold_for_ever();
        Ok(hub)
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.config.policy()
    }

    pub(crate) fn now(&self) -> Moment {
        self.clock.now()
    }

    pub(crate) fn leads(&self) -> bool {
        self.leadership.holds_at(self.now())
    }

    /// Those in force.
    pub(crate) fn freezes(&self) -> Freezes {
        self.cluster.lock().freezes.at(self.now().unix_seconds())
    }

    pub(crate) fn each_node<T>(&self, read: impl Fn(&NodeState, &Policy, Moment) -> T) -> Vec<T> {
        let (now, policy) = (self.now(), self.policy());
        self.cluster.lock().nodes.values().map(|state| read(state, &policy, now)).collect()
    }

    pub(crate) fn with_node<T>(
        &self,
        name: &str,
        read: impl Fn(&NodeState, &Pods) -> T,
    ) -> Option<T> {
        let cluster = self.cluster.lock();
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
            let cluster = self.cluster.lock();
            self.fill_the_outbox(&cluster.nodes, &cluster.freezes);
        }
    }

    /// Ends once every agent that has left marks has reported, or has had the time to.
    pub(crate) async fn first_reports(&self) {
        while self.has_just_started()
            && self.cluster.lock().nodes.values().any(|it| it.is_awaited())
        {
            sleep(Duration::from_millis(200)).await;
        }
    }

    pub(super) fn publish_news_of(&self, now: Moment, state: &mut NodeState) {
        if let Some(node) = state.news(&self.policy(), now) {
            self.feed.publish_node(v1::Node::of(node));
            self.plan_is_stale.notify_one();
        }
    }
}
