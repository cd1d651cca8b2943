//! After each round, the taints and the history's news go into the outbox.

use std::collections::BTreeMap;

use crate::{
    aggregator::{Hub, state::NodeState},
    model::{Code, Freezes, Moment, Refusal},
    notify::{NodeNotice, Notice, Sender, Situation},
    rebalance::view::BackendError,
};

impl Hub {
    pub(crate) fn fill_the_outbox(
        &self,
        nodes: &BTreeMap<String, Box<NodeState>>,
        freezes: &Freezes,
    ) {
        if !self.sends_notices() {
            return;
        }
        let (now, subscriptions) = (self.now(), self.notifier.subscriptions());
        let mut news = Vec::new();
        if !self.history.is_unread() {
            self.history.lock().announce(now.unix_seconds(), |incident, entry| {
                news.extend(Notice::of_entry(incident, entry));
            });
        }
        if !self.notifier.has_receivers() {
            return;
        }
        let situation = Situation {
            nodes: nodes.iter().map(|(name, record)| (&**name, &record.node)).collect(),
            wide_events: &self.plan().unwrap_or_default().wide_events,
            freezes: &freezes.at(now.unix_seconds()),
            has_just_started: self.has_just_started(),
        };
        let stores_nothing = self.notices.stores_nothing();
        self.notifier.change(|outbox| {
            let orphaned = outbox.reconcile(now, &subscriptions, &situation);
            if orphaned > 0 {
                tracing::warn!(orphaned, "dropped the notices for a URL that is no longer listed");
            }
            let mut overflow = 0;
            for notice in news {
                overflow += outbox.enqueue(notice, &subscriptions);
            }
            if overflow > 0 {
                tracing::warn!(overflow, "dropped the oldest notices, since their queue is full");
            }
            if let Some(revision) = outbox.unstored_revision()
                && stores_nothing
            {
                outbox.handle_stored(revision);
            }
        });
    }

    pub(crate) fn trouble_with_notices(&self) -> Option<BackendError> {
        let mut failures = self.notifier.failures();
        failures.extend(self.notices.failure(self.has_just_started()));
        let why = Refusal::new(Code::ReceiverFailing, failures.join(" "));
        (!failures.is_empty()).then_some(BackendError { node: None, why })
    }
}

impl Sender for Hub {
    fn now(&self) -> Moment {
        self.now()
    }

    fn sends_notices(&self) -> bool {
        self.leads() && self.notices.is_read()
    }

    fn describe(&self, name: &str, told: &NodeNotice) -> Notice {
        let node = self.with_node(name, |record, _| record.node.clone());
        Notice::of_node(name, told, node.as_ref(), self.history.lock().latest_of(name))
    }
}
