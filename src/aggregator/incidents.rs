//! After each round, the hub's nodes go into the history, and the history's news to `notify`.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use super::{Hub, pods::Pods, record::Record};
use crate::{
    history::{Observation, PlanByNode},
    notify::Notice,
    rebalance::ledger::ActionRecord,
    rpc::v1,
};

impl Hub {
    pub(super) fn follow_incidents(
        &self,
        nodes: &BTreeMap<String, Box<Record>>,
        pods: &Pods,
        deeds: &[ActionRecord],
    ) {
        let (moment, plan) = (self.now(), self.plan().unwrap_or_default());
        // The plan may be older than the reports, so it is the time that counts.
        let plan = &PlanByNode::of(&plan).provisional_if(self.has_just_started());
        let (now, history) = (moment.whole_seconds(), &mut *self.history.lock());
        let joined = |record: &Record| record.joined(self.policy_of(record).mode, moment);
        history.end_what_has_gone(now, |name, uid| {
            nodes.get(name).is_some_and(|it| it.node.uid == uid)
        });
        for deed in deeds {
            let node =
                deed.step.node.as_ref().and_then(|name| nodes.get(name)).map(|it| joined(it));
            let pod = node
                .as_ref()
                .and_then(|it| pods.all_on(&it.name).iter().find(|it| it.uid == deed.uid));
            history.note_deed(now, deed, node.as_ref().zip(pod.map(|pod| &**pod)));
        }
        for (name, record) in nodes {
            if record.may_have_an_incident() || history.has_an_open_incident(name) {
                let harm = record.recent(moment).and_then(|latest| latest.report.harm.clone());
                history.observe(&Observation {
                    now,
                    node: &joined(record),
                    harm: harm.and_then(v1::Harm::read),
                    pods: pods.all_on(name),
                    plan,
                    recent_signals: &|| record.ring.series(self.policy_of(record)),
                });
            }
        }
        // Long enough for a fault on the new node to show as one.
        history.end_round(now, |pool| 2 * self.policy.of_pool(pool).verdict.breach_after);
        if self.sends_notices() && !self.history.is_unread() {
            history.announce(now, |incident, entry| {
                Notice::of_entry(incident, entry).into_iter().for_each(|it| self.notifier.send(it));
            });
        }
    }

    /// Where there is no Lease, every replica does.
    pub(super) fn sends_notices(&self) -> bool {
        self.leads() || !self.activity.contends.load(Relaxed)
    }
}
