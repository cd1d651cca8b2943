//! What follows from a person's order on a node, told once the aggregator has planned with it.

use serde::Serialize;

use super::{Explanation, Overview, explanation::is_a_move};
use crate::{
    config::Mode,
    model::{
        Code, OrderKind, Platform, SchedulerStatus, State,
        text::{count, some_of},
    },
    rebalance::{Action, Plan, Step},
};

/// Of those that go, and of those that stay.
const MOST_PODS_NAMED: usize = 20;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Consequences {
    pub follows: Vec<String>,
    pub warnings: Vec<String>,
}

impl Consequences {
    /// `pools` need have no nodes.
    pub(crate) fn of(explanation: &Explanation, pools: &Overview) -> Self {
        let mut all = Self::default();
        let Explanation { node, mode, mode_rule, .. } = explanation;
        match node.order.as_ref().map(|order| order.action) {
            Some(OrderKind::Quarantine | OrderKind::Drain) if *mode == Mode::Observe => {
                all.warnings.push(format!(
                    "Nothing follows, since {mode_rule} is observe. To keep {}s off: {}",
                    node.platform.occupant(),
                    node.platform.how_to_close(&node.name)
                ));
            }
            Some(OrderKind::Quarantine | OrderKind::Drain) => {
                all.tell_of_the_quarantine(explanation, pools);
            }
            Some(OrderKind::Pause | OrderKind::Freeze) => all.tell_of_the_pause(explanation),
            None => all.follows.push(by_the_verdict(explanation)),
        }
        if node.cordoned {
            let how = node.platform.how_to_open(&node.name);
            all.warnings.push(format!("It is cordoned too. To end that: {how}"));
        }
        all
    }

    fn tell_of_the_pause(&mut self, Explanation { node, .. }: &Explanation) {
        let pod = node.platform.occupant();
        self.follows.push(format!(
            "It has no taint, and none of its {pod}s is moved. It is still measured."
        ));
        if let (State::Breached, Some(cause)) = (node.state, node.cause()) {
            self.warnings
                .push(format!("It is breached by {cause}, and new {pod}s can now land on it."));
        }
    }

    fn tell_of_the_quarantine(&mut self, explanation: &Explanation, pools: &Overview) {
        let Explanation { node, wide_event, .. } = explanation;
        if node.in_nomad == Some(SchedulerStatus::Overruled) {
            self.warnings.push(format!(
                "An operator has changed it in Nomad during its quarantine, so partywall leaves it \
                 as it is there. To keep work off: {}",
                node.platform.how_to_close(&node.name)
            ));
            return;
        }
        if node.fresh || node.platform != Platform::Kubernetes {
            self.follows.push(String::from(match node.platform {
                Platform::Kubernetes => "The hard taint keeps new pods off.",
                Platform::Nomad => "It is made ineligible in Nomad.",
                Platform::Standalone => "The receivers of notify are told to keep new work off.",
            }));
        } else {
            self.warnings.push(format!(
                "Its agent is silent, and only that sets the taint. Meanwhile: {}",
                node.platform.how_to_close(&node.name)
            ));
        }
        match node.platform {
            Platform::Kubernetes => self.tell_of_its_pods(explanation),
            Platform::Nomad => self.follows.extend(explanation.drain()),
            Platform::Standalone if node.has_order(OrderKind::Drain) => {
                self.warnings.push("With no scheduler to call, partywall moves nothing.".into());
            }
            Platform::Standalone => {}
        }
        if node.has_order(OrderKind::Drain)
            && let Some(freeze) = pools.freezes.of_pool(&node.pool)
        {
            self.warnings.push(format!("No pod is moved until the freeze ends. {freeze}"));
        }
        if let Some(scope) = wide_event {
            self.warnings.push(format!(
                "There is a wide event in {scope}, so the nodes that take its work may go bad too."
            ));
        }
        let Some(pool) = pools.pools.iter().find(|pool| pool.name == node.pool) else { return };
        let (name, used, budget) = (&pool.name, pool.budget_used, pool.budget);
        if used >= pool.nodes {
            self.warnings.push(format!(
                "Pool {name} now has no node that takes new {}s.",
                node.platform.occupant()
            ));
        } else if used > budget {
            self.warnings.push(format!(
                "Pool {name} is now beyond its budget, with {used} quarantined or unready of {budget} allowed. No bad host of it is quarantined meanwhile."
            ));
        } else if used == budget {
            self.follows.push(format!(
                "Pool {name} has no slot left, so no other node of it is quarantined."
            ));
        }
    }

    fn tell_of_its_pods(&mut self, explanation: &Explanation) {
        let Explanation { node, mode, mode_rule, plan: Plan { steps, refused, .. }, .. } =
            explanation;
        let moves: Vec<_> = steps.iter().filter(|step| is_a_move(step)).collect();
        let (leaving, name) = (moves.len(), &node.name);
        let pods = count(leaving, "pod");
        match (node.has_order(OrderKind::Drain), mode) {
            (false, Mode::Rebalance) if leaving > 0 => {
                self.follows.push(format!("Since it is breached, partywall also moves {pods}."));
                return;
            }
            (false, _) => {
                self.follows.push(format!("Its pods stay. To move them too: partywall drain {name}"));
                return;
            }
            (true, Mode::Rebalance) if steps.iter().any(|step| *step.obstacle() == Code::Frozen) => {
                self.follows.push(format!("Once the freeze has ended, partywall moves {pods}."));
            }
            (true, Mode::Rebalance) => self.follows.push(format!("partywall moves {pods}.")),
            (true, _) if leaving == 0 => {
                self.warnings.push(format!("No pod is moved, since {mode_rule} is {mode}."));
            }
            (true, _) => self.warnings.push(format!(
                "No pod is moved, since {mode_rule} is {mode}. There is room for {pods}: evict them yourself."
            )),
        }
        self.list(&moves, "More go", |pod, step| {
            format!("{pod} can go to {}.", step.to.as_deref().unwrap_or("another node"))
        });
        let staying: Vec<_> = refused.iter().filter(|step| is_a_move(step)).collect();
        self.list(&staying, "More stay", |pod, Step { code, reason, .. }| {
            format!("{pod} stays ({code}): {reason}")
        });
    }

    /// A line for each of the first pods, and one for the rest.
    fn list(&mut self, steps: &[&Step], the_rest: &str, line: impl Fn(&str, &Step) -> String) {
        let mut pods = steps.iter().map(|step| (step.pod.as_deref().unwrap_or_default(), step));
        self.follows.extend(pods.by_ref().take(MOST_PODS_NAMED).map(|(pod, step)| line(pod, step)));
        let rest: Vec<_> = pods.map(|(pod, _)| pod).collect();
        if !rest.is_empty() {
            self.follows.push(format!("{the_rest}: {}.", some_of(&rest)));
        }
    }
}

fn by_the_verdict(Explanation { node, plan, .. }: &Explanation) -> String {
    let (name, steps) = (&node.name, &plan.steps);
    match (node.state, node.cause()) {
        (State::Breached, Some(cause))
            if steps.iter().any(|it| it.action == Action::Quarantine) =>
        {
            format!(
                "It is breached by {cause}, so partywall quarantines it. To have no taint: partywall pause {name}"
            )
        }
        (State::Breached, Some(cause)) => format!(
            "It is breached by {cause} and is not quarantined, so new work can land on it. For why: partywall explain {name}"
        ),
        (State::Probation, _) => node.recovery().unwrap_or_default(),
        _ if !node.fresh => "Its agent is silent, and any taint stays until that is back.".into(),
        _ if node.cordoned => "It has no breach, so it has no taint.".into(),
        _ => format!(
            "It has no breach, so it takes {}s. None is moved back.",
            node.platform.occupant()
        ),
    }
}
