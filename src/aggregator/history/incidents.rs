//! After each round, the hub's nodes go into the history.

use std::collections::BTreeMap;

use crate::{
    aggregator::{
        Hub,
        state::{NodeState, Pods},
    },
    history::{History, Observation, PlanByNode},
    model::{Platform, Report},
    rebalance::ledger::ActionRecord,
};

impl Hub {
    pub(crate) fn follow_incidents(
        &self,
        nodes: &BTreeMap<String, Box<NodeState>>,
        pods: &Pods,
        actions: &[ActionRecord],
    ) {
        let (moment, plan) = (self.now(), self.plan().unwrap_or_default());
        let plan = &PlanByNode::of(&plan, self.leads());
        let (now, history) = (moment.unix_seconds(), &mut *self.history.lock());
        let joined = |state: &NodeState| state.joined(&self.policy(), moment);
        history.end_what_has_gone(now, |name, uid| match self.platform {
            Platform::Kubernetes => nodes.get(name).is_some_and(|it| it.node.uid == uid),
            // If the file of hosts was lost, each comes back in a moment, with a new UID.
            Platform::Nomad | Platform::Standalone => {
                nodes.contains_key(name) || self.has_just_started()
            }
        });
        let note = |history: &mut History, action: &ActionRecord| {
            let node =
                action.step.node.as_ref().and_then(|name| nodes.get(name)).map(|it| joined(it));
            let pod = node
                .as_ref()
                .and_then(|it| pods.all_on(&it.name).iter().find(|it| it.uid == action.uid));
            history.note_action(now, action, node.as_ref().zip(pod.map(|pod| &**pod)));
        };
        // An action goes in before its incident ends, and after it begins, should either be in this round.
        let has_an_incident = |action: &&ActionRecord| {
            action.step.node.as_ref().is_some_and(|it| history.has_an_open_incident(it))
        };
        let (early, late): (Vec<_>, Vec<_>) = actions.iter().partition(has_an_incident);
        early.into_iter().for_each(|action| note(history, action));
        for (name, state) in nodes {
            if state.may_have_an_incident() || history.has_an_open_incident(name) {
                history.observe(&Observation {
                    now,
                    node: &joined(state),
                    harm: state.recent(moment).and_then(|report| report.harm.clone()),
                    pods: pods.all_on(name),
                    plan,
                    recent_signals: &|| state.ring.series(),
                });
            }
        }
        late.into_iter().for_each(|action| note(history, action));
        // Long enough for a fault on the new node to show as one.
        history.end_round(now, |pool| 2 * self.policy().of_pool(pool).verdict.breach_after);
    }

    /// What is known of the open episode of a node, for an agent that may have just been restarted.
    pub(crate) fn earlier_episode(&self, node: &str) -> Option<Report> {
        let uid = self.with_node(node, |state, _| state.node.uid.clone())?;
        self.history.lock().open_episode(node, &uid)
    }
}
