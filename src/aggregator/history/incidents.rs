//! After each round, the hub's nodes go into the history.

use std::collections::BTreeMap;

use crate::{
    aggregator::{
        Hub,
        state::{NodeState, Pods},
    },
    history::{History, Observation, PlanByNode},
    model::Platform,
    rebalance::ledger::ActionRecord,
    rpc::v1,
};

impl Hub {
    pub(crate) fn follow_incidents(
        &self,
        nodes: &BTreeMap<String, Box<NodeState>>,
        pods: &Pods,
        deeds: &[ActionRecord],
    ) {
        let (moment, plan) = (self.now(), self.plan().unwrap_or_default());
        let plan = &PlanByNode::of(&plan, self.leads());
        let (now, history) = (moment.unix_seconds(), &mut *self.history.lock());
        let joined = |record: &NodeState| record.joined(self.policy_of(record).mode, moment);
        history.end_what_has_gone(now, |name, uid| match self.platform {
            Platform::Kubernetes => nodes.get(name).is_some_and(|it| it.node.uid == uid),
            // If the file of hosts was lost, each comes back in a moment, with a new UID.
            Platform::Nomad | Platform::Standalone => {
                nodes.contains_key(name) || self.has_just_started()
            }
        });
        let note = |history: &mut History, deed: &ActionRecord| {
            let node =
                deed.step.node.as_ref().and_then(|name| nodes.get(name)).map(|it| joined(it));
            let pod = node
                .as_ref()
                .and_then(|it| pods.all_on(&it.name).iter().find(|it| it.uid == deed.uid));
            history.note_deed(now, deed, node.as_ref().zip(pod.map(|pod| &**pod)));
        };
        // A deed goes in before its incident ends, and after it begins, should either be in this round.
        let has_an_incident = |deed: &&ActionRecord| {
            deed.step.node.as_ref().is_some_and(|it| history.has_an_open_incident(it))
        };
        let (early, late): (Vec<_>, Vec<_>) = deeds.iter().partition(has_an_incident);
        early.into_iter().for_each(|deed| note(history, deed));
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
        late.into_iter().for_each(|deed| note(history, deed));
        // Long enough for a fault on the new node to show as one.
        history.end_round(now, |pool| 2 * self.policy.of_pool(pool).verdict.breach_after);
    }

    /// What is known of the open episode of a node, for an agent that may have just been restarted.
    pub(crate) fn earlier_episode(&self, node: &str) -> Option<v1::Report> {
        let uid = self.with_node(node, |record, _| record.node.uid.clone())?;
        self.history.lock().open_episode(node, &uid).as_ref().map(v1::Report::of)
    }
}
