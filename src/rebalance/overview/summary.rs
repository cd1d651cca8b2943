//! Pools and nodes at a glance.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;
use strum::{Display, VariantArray};

use crate::{
    config::Mode,
    model::{Cause, Finding, Hardness, Harm, State},
    rebalance::step::Step,
};

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Overview {
    pub mode: Mode,
    pub pools: Vec<PoolSummary>,
    pub nodes: Vec<NodeSummary>,
    /// What holds the work up until a person acts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Step>,
    /// The cluster is made up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub demo: bool,
}

/// Seconds are summed over its nodes.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PoolSummary {
    pub name: String,
    pub kind: String,
    pub mode: Mode,
    pub nodes: u32,
    pub max_nodes: Option<u32>,
    pub breached_nodes: u32,
    pub quarantined_nodes: u32,
    pub unknown_nodes: u32,
    pub budget: u32,
    pub budget_used: u32,
    pub observed_seconds: f64,
    pub breached_seconds: BTreeMap<String, f64>,
    pub stolen_seconds: f64,
    pub steal_observed_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct NodeSummary {
    pub name: String,
    pub pool: String,
    pub zone: Option<String>,
    pub state: State,
    /// When it became ok, breached or unknown, in Unix seconds.
    pub since: i64,
    pub fresh: bool,
    pub ready: bool,
    pub paused: bool,
    /// No agent can run on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unmeasured: bool,
    /// These five are of its episode.
    pub cause: Option<Cause>,
    pub subject: Option<String>,
    pub evidence: Option<String>,
    pub relapses: u32,
    pub hold_seconds: Option<f64>,
    /// Its effect.
    pub taint: Option<String>,
    pub directive: Option<String>,
    pub findings: Vec<Finding>,
    pub harm: Option<Harm>,
    pub blind_spots: Vec<String>,
    /// The greatest share of its limit that a signal has reached.
    #[serde(skip)]
    pub heat: f64,
}

/// How much attention a node needs, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Standing {
    Breached,
    Quarantined,
    Probation,
    Silent,
    Unknown,
    Finding,
    Warm,
    Ok,
    Unmeasured,
}

impl Overview {
    /// Worst first.
    pub(crate) fn new(
        mode: Mode,
        mut pools: Vec<PoolSummary>,
        mut nodes: Vec<NodeSummary>,
        blockers: Vec<Step>,
    ) -> Self {
        pools.sort_by(|a, b| {
            let counts = |pool: &PoolSummary| Reverse((pool.breached_nodes, pool.unknown_nodes));
            let ratio = |pool: &PoolSummary| pool.breached_ratio().unwrap_or(-1.0);
            counts(a).cmp(&counts(b)).then(ratio(b).total_cmp(&ratio(a)))
        });
        nodes.sort_by(|a, b| {
            let rank = |node: &NodeSummary| {
                let standing = node.standing().max(Standing::Quarantined);
                (standing, node.state != State::Breached, node.worst_cause())
            };
            rank(a).cmp(&rank(b)).then(b.severity().total_cmp(&a.severity()))
        });
        Self { mode, pools, nodes, blockers, demo: false }
    }
}

impl PoolSummary {
    pub(crate) fn breached_ratio(&self) -> Option<f64> {
        ratio(self.breached_seconds.values().fold(0.0, |sum, it| sum + it), self.observed_seconds)
    }

    pub(crate) fn stolen_ratio(&self) -> Option<f64> {
        ratio(self.stolen_seconds, self.steal_observed_seconds)
    }

    pub(crate) fn ratio_by_cause(&self) -> impl Iterator<Item = (&str, f64)> {
        let causes = self.breached_seconds.iter();
        causes.filter_map(|(cause, it)| Some((&**cause, ratio(*it, self.observed_seconds)?)))
    }
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl NodeSummary {
    pub(crate) fn standing(&self) -> Standing {
        match self.state {
            State::Breached if self.hardness() == Some(Hardness::Hard) => Standing::Quarantined,
            State::Breached => Standing::Breached,
            State::Probation => Standing::Probation,
            _ if self.unmeasured => Standing::Unmeasured,
            _ if !self.fresh => Standing::Silent,
            State::Unknown => Standing::Unknown,
            State::Ok if !self.findings.is_empty() => Standing::Finding,
            State::Ok if self.heat >= 0.5 => Standing::Warm,
            State::Ok => Standing::Ok,
        }
    }

    pub(crate) fn needs_attention(&self) -> bool {
        self.standing() < Standing::Warm || self.paused
    }

    pub(crate) fn hardness(&self) -> Option<Hardness> {
        self.taint.as_ref()?.parse().ok()
    }

    /// Such as `breached (silent)`.
    pub(crate) fn state_in_words(&self) -> String {
        if self.standing() == Standing::Unmeasured {
            return Standing::Unmeasured.to_string();
        }
        let notes = [(!self.fresh, "silent"), (!self.ready, "not ready"), (self.paused, "paused")];
        let notes: Vec<_> = notes.into_iter().filter_map(|(is, note)| is.then_some(note)).collect();
        match notes[..] {
            [] => self.state.to_string(),
            _ => format!("{} ({})", self.state, notes.join(", ")),
        }
    }

    /// That of its episode, or else of its worst finding.
    pub(crate) fn worst_cause(&self) -> Option<Cause> {
        self.cause.or_else(|| Some(self.findings.first()?.cause))
    }

    /// What is seen now, or else what was seen at the breach.
    fn why(&self) -> Option<&str> {
        self.main_finding().map(|found| &*found.message).or(self.evidence.as_deref())
    }

    /// The harm so far, and then the same without the advice that ends it.
    pub(crate) fn measured(&self) -> Option<String> {
        let measured = self.why()?.split_inclusive(". ").next()?.trim_end();
        let when = if self.main_finding().is_some() { "" } else { "At the breach: " };
        let measured = format!("{when}{measured}");
        match self.harm.as_ref().filter(|harm| Some(harm.cause) == self.cause) {
            Some(harm) => Some(format!("{harm} {measured}")),
            None => Some(measured),
        }
    }

    fn main_finding(&self) -> Option<&Finding> {
        self.findings.iter().find(|found| Some(found.cause) == self.worst_cause())
    }

    fn severity(&self) -> f64 {
        // Healthy nodes keep their places from one look to the next.
        let heat = if self.standing() == Standing::Warm { self.heat } else { 0.0 };
        self.main_finding().map_or(heat, |found| found.severity)
    }
}
