//! One node: why it is as it is, what was done, and what is left for a person.

use serde::Serialize;

use super::{Attention, NodeSummary};
use crate::{
    config::Mode,
    model::{
        Advice, Cause, Code, Finding, Hardness, InNomad, OrderKind, Platform, Resource, Series,
        Signal, State, Victim,
        text::{count, first_sentence, percent, some_of},
    },
    rebalance::{Action, Step},
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Explanation {
    pub node: NodeSummary,
    /// Of its pool.
    pub mode: Mode,
    /// The key that decides that mode.
    pub mode_rule: String,
    /// The settings that its pool has of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pool_rules: Vec<String>,
    /// The scope of one that it lies in, healthy or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wide_event: Option<String>,
    pub host: Option<String>,
    pub report_age_seconds: Option<f64>,
    /// The pod that its episode is about.
    pub offender: Option<String>,
    pub history: Vec<Series>,
    /// Those for which no offender is clear.
    pub stalled_pods: Vec<Victim>,
    pub done: Vec<PastAction>,
    /// With the advice for its pool and for the cluster.
    pub steps: Vec<Step>,
    pub refused: Vec<Step>,
    /// Its own, and those of the whole cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Step>,
    pub blind_spots: Vec<BlindSpot>,
    pub next: Vec<String>,
    /// The cluster is made up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub demo: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct PastAction {
    /// Unix seconds.
    pub t: i64,
    pub serial: u64,
    /// Of the pod, or else of the node.
    pub uid: String,
    pub outcome: &'static str,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct BlindSpot {
    pub signal: String,
    /// Empty for a signal of a newer agent.
    pub remedy: &'static str,
}

/// Of a pod that does not belong to its node.
pub(super) fn is_a_move(step: &Step) -> bool {
    step.action == Action::Move && !matches!(step.code, Code::DaemonSet | Code::StaticPod)
}

impl Explanation {
    /// Fills in what follows from the rest.
    #[must_use]
    pub(crate) fn concluded(mut self) -> Self {
        let blind_spot = |signal: &String| BlindSpot {
            signal: signal.clone(),
            remedy: signal.parse().map_or("", Signal::remedy),
        };
        self.blind_spots = self.node.blind_spots.iter().map(blind_spot).collect();
        if self.mode_rule.is_empty() {
            "mode".clone_into(&mut self.mode_rule);
        }
        self.next = self.next_steps();
        self
    }

    /// Each finding, after a word on an episode that none bears out now.
    pub(crate) fn reasons(&self) -> Vec<String> {
        let NodeSummary { findings, evidence, cause, .. } = &self.node;
        let earlier =
            evidence.iter().filter(|_| !findings.iter().any(|it| Some(it.cause) == *cause));
        let earlier = earlier.map(|evidence| {
            let then = format!("At the breach: {}", first_sentence(evidence));
            self.node.recovery().unwrap_or(then)
        });
        let now = findings.iter().map(|Finding { cause, message, .. }| {
            // Its advice is to move work off, which a wide event rules out.
            let is_overruled = cause.is_host() && self.wide_event.is_some();
            format!("{cause}: {}", if is_overruled { first_sentence(message) } else { message })
        });
        earlier.chain(now).collect()
    }

    pub(crate) fn harm(&self) -> Option<String> {
        let when = if self.node.state == State::Probation { "Before it stopped: " } else { "" };
        self.node.harm.as_ref().map(|harm| format!("{when}{harm}"))
    }

    fn noisy_pods(&self) -> impl Iterator<Item = &Finding> {
        self.node.findings.iter().filter(|found| found.cause == Cause::NoisyPod)
    }

    pub(crate) fn offenders(&self) -> Vec<&str> {
        let now: Vec<_> =
            self.noisy_pods().map(|found| found.pod.as_deref().unwrap_or(&found.subject)).collect();
        let then =
            self.node.subject.as_deref().filter(|_| self.node.cause == Some(Cause::NoisyPod));
        if now.is_empty() { self.offender.as_deref().or(then).into_iter().collect() } else { now }
    }

    /// A sentence for each.
    pub(crate) fn victims(&self) -> Vec<String> {
        let sentence = |Victim { uid, pod, resource, stall_ratio }: &Victim, end: &str| {
            let pod = pod.as_ref().unwrap_or(uid);
            format!("{pod} waits for {resource} {} of the time{end}", percent(*stall_ratio))
        };
        let of_offenders = self.noisy_pods().flat_map(|found| &found.victims);
        let others = self.stalled_pods.iter().map(|it| sentence(it, ", with no clear offender."));
        of_offenders.map(|it| sentence(it, ".")).chain(others).collect()
    }

    /// What the Node's taint does, or why it has none.
    pub(crate) fn marks(&self) -> &'static str {
        let node = &self.node;
        match (node.hardness(), node.directive.as_deref()) {
            (Some(Hardness::Hard), _) => node.effect_of_a_quarantine(),
            (Some(_), _) if node.platform != Platform::Kubernetes => {
                "The soft taint only marks it. New work can still land on it."
            }
            (Some(_), Some("repel")) => "The soft taint keeps moved pods from coming back.",
            (Some(_), _) => "The soft taint steers new pods to other nodes.",
            _ if self.mode == Mode::Observe => "Nothing is marked in mode observe.",
            _ if node.paused => "No taint, since it is paused.",
            (None, Some("withhold")) => "Labelled, and the taint is withheld.",
            _ if node.state.is_breached() => "Labelled, with no taint.",
            _ => "No taint.",
        }
    }

    /// Steps that are still to come. A quarantine that holds is among the marks.
    pub(crate) fn planned(&self) -> impl Iterator<Item = &Step> {
        let is_hard = self.node.hardness() == Some(Hardness::Hard);
        self.steps.iter().filter(move |step| match step.action {
            Action::Advise | Action::Withhold => false,
            Action::Quarantine => !is_hard,
            _ => true,
        })
    }

    fn next_steps(&self) -> Vec<String> {
        let NodeSummary { name, state, platform, .. } = &self.node;
        let mut next = Vec::new();
        if self.node.standing() == Attention::Unmeasured {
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
        next.extend(self.blockers.iter().map(|blocker| blocker.reason.clone()));
        let advice = self.steps.iter().filter(|step| step.action == Action::Advise);
        let advice = advice.filter(|step| {
            step.node.is_some() || state.is_breached() || self.node.has_order(OrderKind::Drain)
        });
        next.extend(advice.map(|step| step.reason.clone()));
        next.extend(self.resizes());
        match (state, self.node.cause) {
            _ if self.node.has_order(OrderKind::Drain) => next.extend(self.moves(true)),
            (State::Breached, _) if self.node.paused => {}
            (State::Breached, Some(cause)) if self.is_in_a_wide_event() => {
                next.extend(
                    cause
                        .is_host()
                        .then(|| format!("To move its pods all the same: partywall drain {name}"))
                        .filter(|_| self.mode == Mode::Rebalance),
                );
            }
            (State::Breached, Some(cause)) => next.extend(self.remedies(cause)),
            (State::Probation, _) if self.node.has_order(OrderKind::Quarantine) => {}
            (State::Probation, _) => next.push("Wait. It is released by itself.".to_owned()),
            (State::Unknown, Some(cause)) => next.push(format!(
                "Nothing shows whether {cause} is over. Give the node some work, or replace it."
            )),
            (State::Unknown, None) if self.node.harm.is_some() => {
                next.push("Wait. Its agent is new, and sees a fault that may last.".to_owned());
            }
            (State::Unknown, None) if self.node.fresh => next
                .push("If it stays unknown for over ten seconds, mend its blind spots.".to_owned()),
            _ if self.steps.iter().any(|step| step.action == Action::Resize) => {}
            _ => next.extend(self.node.findings.first().map(|found| {
                let cause = found.cause;
                if cause.breaches() {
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
        let getting_room = self.refused.iter().filter(|step| step.waits.is_some());
        let leaving = pods(&mut self.steps.iter().chain(getting_room));
        let staying = pods(&mut self.refused.iter().filter(|step| step.waits.is_none()));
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
        let step = self.steps.iter().find(|step| step.action == Action::Drain)?;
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
        } else if self.blockers.iter().any(|blocker| blocker.code == Code::Budget) {
            let verb = if self.mode == Mode::Rebalance { "drain" } else { "quarantine" };
            remedies.push(format!("Or go beyond the budget: partywall {verb} {name}"));
        }
        remedies.extend(self.moves(cause.is_host()));
        if let Some(step) = self.steps.iter().find(|step| step.action == Action::Replace) {
            let is_ours = self.mode == Mode::Rebalance;
            if is_ours && !self.is_blocked(step) {
                remedies.push("Once it is empty, it is handed over as the plan says.".to_owned());
            }
            if is_ours && cause != Cause::FailingSsd {
                return remedies;
            }
        }
        let is_drained = match platform {
            Platform::Kubernetes => {
                self.node.is_quarantined() && !self.steps.iter().chain(&self.refused).any(is_a_move)
            }
            Platform::Nomad | Platform::Standalone => self.node.in_nomad == Some(InNomad::Drained),
        };
        let of_the_host = if is_drained { Advice::ReplaceDrainedHost } else { Advice::LeaveHost };
        remedies.extend(match cause {
            Cause::CpuSteal => Some(of_the_host.to_string()),
            Cause::FailingSsd => Some(Advice::ReplaceFailingSsd.to_string()),
            Cause::SlowDisk => Some(format!(
                "{of_the_host} If the disk was slowed on purpose: partywall rebaseline {name}"
            )),
            _ => None,
        });
        remedies
    }

    fn resizes(&self) -> Option<String> {
        let resizes = self.steps.iter().filter(|step| step.action == Action::Resize);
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
        if self.steps.iter().any(|step| step.code == Code::LimitOffender) {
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
            Some(resource) => Advice::for_noisy(self.node.platform.occupant(), resource),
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
                .blockers
                .iter()
                .any(|blocker| blocker.code == *code || stops_everything(blocker))
    }

    fn is_in_a_wide_event(&self) -> bool {
        self.steps.iter().chain(&self.refused).any(|step| step.code == Code::WideEvent)
    }
}
