//! One node: why it is as it is, what was done, and what is left for a person.

use serde::Serialize;

use super::NodeSummary;
use crate::{
    config::Mode,
    model::{
        Cause, Code, Finding, HostFacts, Platform, Report, Series, Signal, Victim, marks::Hardness,
        text::first_sentence,
    },
    rebalance::{Action, Plan, Step, ledger::ActionRecord},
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
    pub host: Option<HostFacts>,
    #[serde(skip)]
    pub report: Option<Report>,
    pub report_age_seconds: Option<f64>,
    /// The pod that its episode is about.
    pub offender: Option<String>,
    pub history: Vec<Series>,
    /// Those for which no offender is clear.
    pub stalled_pods: Vec<Victim>,
    pub done: Vec<PastAction>,
    /// The pods that are leaving it or have left, until their replacements are Ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moving: Vec<String>,
    /// Its own part, with the advice and the blockers of its pool and of the cluster.
    #[serde(flatten)]
    pub plan: Plan,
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
    #[serde(flatten)]
    pub record: ActionRecord,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct BlindSpot {
    pub signal: Signal,
    /// Empty for a signal of a newer agent.
    pub remedy: &'static str,
}

/// Of a pod that does not belong to its node.
pub(crate) fn is_a_move(step: &Step) -> bool {
    step.action == Action::Move && !matches!(step.code, Code::DaemonSet | Code::StaticPod)
}

impl Explanation {
    /// Fills in what follows from the rest.
    #[must_use]
    pub(crate) fn concluded(mut self) -> Self {
        let blind_spot = |&signal: &Signal| BlindSpot { signal, remedy: signal.remedy() };
        self.blind_spots = self.node.blind_spots.iter().map(blind_spot).collect();
        if self.node.fresh
            && let Some(report) = &self.report
        {
            self.stalled_pods.clone_from(&report.signals.stalled_pods);
        }
        self.next = self.next_steps();
        self
    }

    /// Each finding, after a word on an episode that none bears out now.
    pub(crate) fn reasons(&self) -> Vec<String> {
        let NodeSummary { findings, episode, .. } = &self.node;
        let unseen =
            episode.as_ref().filter(|open| findings.iter().all(|it| it.cause != open.cause));
        let then = unseen.map(|open| format!("At the breach: {}", first_sentence(&open.evidence)));
        let earlier = self.node.recovery().or(then).into_iter();
        let now = findings.iter().map(|Finding { cause, message, .. }| {
            // Its advice is to move work off, which a wide event rules out, and a hold puts off.
            let is_overruled =
                cause.is_host() && (self.wide_event.is_some() || self.node.is_relapsing());
            format!("{cause}: {}", if is_overruled { first_sentence(message) } else { message })
        });
        earlier.chain(now).collect()
    }

    pub(crate) fn harm(&self) -> Option<String> {
        let when = if self.node.is_recovering() { "Before it stopped: " } else { "" };
        self.node.harm.as_ref().map(|harm| format!("{when}{harm}"))
    }

    pub(super) fn noisy_pods(&self) -> impl Iterator<Item = &Finding> {
        self.node.findings.iter().filter(|found| found.cause == Cause::NoisyPod)
    }

    pub(crate) fn offenders(&self) -> Vec<&str> {
        let now: Vec<_> =
            self.noisy_pods().map(|found| found.pod.as_deref().unwrap_or(&found.subject)).collect();
        let episode = self.node.episode.as_ref().filter(|open| open.cause == Cause::NoisyPod);
        let then = episode.map(|open| &*open.subject);
        if now.is_empty() { self.offender.as_deref().or(then).into_iter().collect() } else { now }
    }

    /// A sentence for each.
    pub(crate) fn victims(&self) -> Vec<String> {
        let of_offenders = self.noisy_pods().flat_map(|found| &found.victims);
        let others = self.stalled_pods.iter().map(|it| format!("{it}, with no clear offender."));
        of_offenders.map(|it| format!("{it}.")).chain(others).collect()
    }

    /// What the Node's taint does, or why it has none.
    pub(crate) fn marks(&self) -> &'static str {
        let node = &self.node;
        match (node.taint, node.directive.as_deref()) {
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
        let is_hard = self.node.taint == Some(Hardness::Hard);
        self.plan.steps.iter().filter(move |step| match step.action {
            Action::Advise | Action::Withhold => false,
            Action::Quarantine => !is_hard,
            _ => true,
        })
    }
}
