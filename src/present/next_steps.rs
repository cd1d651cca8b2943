//! What is left for a person to do about one node.

use super::{Attention, Explanation, NodeSummary, explanation::is_a_move};
use crate::{
    config::Mode,
    model::{
        Advice, Cause, Code, Finding, OrderKind, Platform, Resource, SchedulerStatus, State,
        text::{count, some_of},
    },
    rebalance::{Action, Step},
};

impl Explanation {
    pub(super) fn next_steps(&self) -> Vec<String> {
        let NodeSummary { name, state, platform, .. } = &self.node;
        let mut next = Vec::new();
        if self.node.attention() == Attention::Unmeasured {
            return vec!["Nothing to do. No agent runs on this kind of node.".to_owned()];
        }
        if !self.node.fresh {
            let how = platform.how_to_find_the_agent(name);
            next.push(format!("Find out why its agent is silent: {how}"));
        }
        if self.node.paused {
            next.push(format!("Nothing is done here until you run: partywall resume {name}"));
        }
        if self.node.order.as_ref().is_some_and(|order| order.action.closes_the_node()) {
            next.push(format!("To give it back to the verdict: partywall release {name}"));
        }
        next.extend(self.plan.blockers.iter().map(|blocker| blocker.reason.clone()));
        let advice = self.plan.steps.iter().filter(|step| step.action == Action::Advise);
        let advice = advice.filter(|step| {
            step.node.is_some() || state.is_breached() || self.node.has_order(OrderKind::Drain)
        });
        next.extend(advice.map(|step| step.reason.clone()));
        next.extend(self.resizes());
        match (state, self.node.cause()) {
            _ if self.node.has_order(OrderKind::Drain) => next.extend(self.moves(true)),
            (State::Breached, _) if self.node.paused => {}
            (State::Breached, Some(cause)) if self.is_in_a_wide_event() => {
                if cause.is_host() && self.mode == Mode::Rebalance {
                    next.push(format!("To move its pods all the same: partywall drain {name}"));
                }
            }
            (State::Breached, Some(cause)) => next.extend(self.remedies(cause)),
            (State::Probation, _) if self.node.has_order(OrderKind::Quarantine) => {}
            (State::Probation, Some(cause)) if !self.node.is_recovering() => {
                next.extend(self.remedies(cause));
            }
            (State::Probation, Some(cause)) if self.node.is_relapsing() => {
                next.push(format!("Wait. It is breached again if {cause} lasts."));
            }
            (State::Probation, _) => next.push("Wait. It is released by itself.".to_owned()),
            (State::Unknown, Some(cause)) => next.push(format!(
                "Nothing shows whether {cause} is over. Give the node some work, or replace it."
            )),
            (State::Unknown, None) if self.node.harm.is_some() => {
                next.push("Wait. Its agent is new, and sees a fault that may last.".to_owned());
            }
            (State::Unknown, None) if self.node.fresh => next
                .push("If it stays unknown for over ten seconds, mend its blind spots.".to_owned()),
            _ if self.plan.steps.iter().any(|step| step.action == Action::Resize) => {}
            _ => next.extend(self.node.findings.first().map(|found| {
                let cause = found.cause;
                if let Some(only) = cause.host_fault().and_then(|fault| fault.marks_only) {
                    format!("Follow the finding's advice. {cause} marks a node only {only}.")
                } else if cause.breaches() {
                    format!("Wait. The node is marked if {cause} lasts.")
                } else {
                    format!("Follow the finding's advice. {cause} never marks a node.")
                }
            })),
        }
        if next.is_empty() {
            next.push("Nothing to do.".to_owned());
        }
        next
    }

    /// What becomes of its pods, unless a blocker has said so.
    fn moves(&self, should_be_emptied: bool) -> Vec<String> {
        let pods = |steps: &mut dyn Iterator<Item = &Step>| -> Vec<String> {
            let moves = steps.filter(|step| is_a_move(step) && !self.is_blocked(step));
            moves.filter_map(|step| step.pod.clone()).collect()
        };
        // A refusal waits only while room is being made.
        let getting_room = self.plan.refused.iter().filter(|step| step.waits.is_some());
        let leaving = pods(&mut self.plan.steps.iter().chain(getting_room));
        let staying = pods(&mut self.plan.refused.iter().filter(|step| step.waits.is_none()));
        let (mut lines, pods) = (Vec::from_iter(self.drain()), count(leaving.len(), "pod"));
        match (leaving.is_empty(), self.mode) {
            (true, _) => {}
            (false, Mode::Rebalance) => lines.push(format!("Wait while partywall moves {pods}.")),
            (false, mode) => lines.push(format!(
                "Mode {mode} moves nothing. There is room for {pods}: evict {}, or set {}: rebalance.",
                some_of(&leaving),
                self.mode_rule
            )),
        }
        if should_be_emptied && !staying.is_empty() {
            lines.push(format!("Decide about {}, which partywall leaves.", some_of(&staying)));
        }
        lines
    }

    /// What becomes of its allocations in Nomad.
    pub(super) fn drain(&self) -> Option<String> {
        let step = self.plan.steps.iter().find(|step| step.action == Action::Drain)?;
        let Self { mode, mode_rule, .. } = self;
        Some(match mode {
            _ if step.waits == Some(Code::Draining) => {
                "Wait while Nomad drains it. If that lasts, nomad node status shows what is left, \
                 and nomad job status why."
                    .to_owned()
            }
            _ if self.is_blocked(step) => return None,
            Mode::Rebalance => "Wait while partywall has Nomad drain it.".to_owned(),
            Mode::Observe | Mode::Taint => format!(
                "Mode {mode} drains nothing. Run nomad node drain, or set {mode_rule}: rebalance."
            ),
        })
    }

    fn remedies(&self, cause: Cause) -> Vec<String> {
        let NodeSummary { name, platform, .. } = &self.node;
        let mut remedies = Vec::new();
        if cause == Cause::NoisyPod {
            remedies.extend(self.advice_on_pods());
        } else if self.mode == Mode::Observe {
            let (occupant, how) = (platform.occupant(), platform.how_to_close(name));
            remedies.push(format!("Keep new {occupant}s off it yourself: {how}"));
        } else if self.plan.blockers.iter().any(|blocker| blocker.code == Code::Budget) {
            let verb = if self.mode == Mode::Rebalance { "drain" } else { "quarantine" };
            remedies.push(format!("Or go beyond the budget: partywall {verb} {name}"));
        }
        remedies.extend(self.moves(cause.is_host()));
        let fault = cause.host_fault();
        let if_fatal = fault.as_ref().and_then(|fault| fault.if_fatal);
        if let Some(step) = self.plan.steps.iter().find(|step| step.action == Action::Replace) {
            let is_ours = self.mode == Mode::Rebalance;
            if is_ours && !self.is_blocked(step) {
                let when = if self.node.is_emptied() { "Wait. It" } else { "Once it is empty, it" };
                remedies.push(format!("{when} is handed over as the plan says."));
            }
            if is_ours && if_fatal.is_none() {
                return remedies;
            }
        }
        let is_drained = match platform {
            Platform::Kubernetes => {
                self.node.is_quarantined()
                    && !self.plan.steps.iter().chain(&self.plan.refused).any(is_a_move)
            }
            Platform::Nomad | Platform::Standalone => {
                self.node.in_nomad == Some(SchedulerStatus::Drained)
            }
        };
        let of_the_host = if is_drained { Advice::ReplaceDrainedHost } else { Advice::LeaveHost };
        let advice = if_fatal.unwrap_or(of_the_host);
        remedies.extend(fault.map(|fault| match fault.if_intended {
            Some(if_intended) => format!("{advice} {if_intended}: partywall rebaseline {name}"),
            None => advice.to_string(),
        }));
        remedies
    }

    fn resizes(&self) -> Option<String> {
        let resizes = self.plan.steps.iter().filter(|step| step.action == Action::Resize);
        let pods: Vec<_> = resizes.filter_map(|step| step.pod.as_ref()).collect();
        let (names, Self { mode, mode_rule, .. }) = (some_of(&pods), self);
        (!pods.is_empty()).then(|| match mode {
            Mode::Rebalance => format!("Wait while partywall resizes {names}, and sees if that helps."),
            Mode::Observe | Mode::Taint => format!(
                "Mode {mode} resizes nothing. Raise the CPU request of {names}, or set {mode_rule}: rebalance."
            ),
        })
    }

    /// Unless the plan has the same advice, with figures.
    fn advice_on_pods(&self) -> Option<String> {
        if self.plan.steps.iter().any(|step| step.code == Code::LimitOffender) {
            return None;
        }
        let is_self_throttled = |noisy: &Finding| {
            let own = (Cause::SelfThrottled, &*noisy.subject);
            self.node.findings.iter().any(|found| found.identity() == own)
        };
        let noisy = self.noisy_pods().next();
        let resource = noisy.and_then(|found| Some(found.victims.first()?.resource));
        let advice = match resource {
            Some(Resource::Io) if noisy.is_some_and(is_self_throttled) => {
                vec![Advice::EndThrashing]
            }
            Some(Resource::Network) => {
                let offenders = some_of(&self.offenders());
                return Some(format!(
                    "Give {offenders} the bandwidth limit that the finding names."
                ));
            }
            Some(resource) => Advice::for_noisy(self.node.platform.occupant(), resource, None),
            None => return Some("Follow the advice that was given at the breach.".to_owned()),
        };
        let advice: Vec<_> = advice.iter().map(ToString::to_string).collect();
        Some(format!("The greatest user is {}. {}", some_of(&self.offenders()), advice.join(" ")))
    }

    /// A blocker or a freeze has said why, and what to do.
    fn is_blocked(&self, step: &Step) -> bool {
        let code = step.obstacle();
        let stops_everything = |blocker: &Step| blocker.blocks_everything() && step.waits.is_some();
        *code == Code::Frozen
            || self
                .plan
                .blockers
                .iter()
                .any(|blocker| blocker.code == *code || stops_everything(blocker))
    }

    fn is_in_a_wide_event(&self) -> bool {
        self.plan.steps.iter().chain(&self.plan.refused).any(|step| step.code == Code::WideEvent)
    }
}
