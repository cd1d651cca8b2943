//! Pools and nodes at a glance.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{
    config::Mode,
    model::{
        Cause, Finding, Hardness, Harm, InNomad, Order, OrderKind, Platform, State,
        text::{age, first_sentence},
    },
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<Freeze>,
    /// There is no cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub standalone: bool,
    /// The cluster is made up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub demo: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Freeze {
    /// `None` for all.
    pub pool: Option<String>,
    #[serde(flatten)]
    pub order: Order,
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
    pub uid: String,
    pub pool: String,
    pub zone: Option<String>,
    pub platform: Platform,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_nomad: Option<InNomad>,
    pub state: State,
    /// When it became ok, breached or unknown, in Unix seconds.
    pub since: i64,
    pub fresh: bool,
    pub ready: bool,
    pub paused: bool,
    pub cordoned: bool,
    /// The one in force.
    pub order: Option<Order>,
    /// No agent can run on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unmeasured: bool,
    /// Its id. The next six are of that episode too.
    pub episode: Option<String>,
    pub cause: Option<Cause>,
    pub subject: Option<String>,
    pub evidence: Option<String>,
    pub relapses: u32,
    pub hold_seconds: Option<f64>,
    pub hold_left_seconds: Option<f64>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Attention {
    Breached,
    Quarantined,
    Recovering,
    Silent,
    Unknown,
    Finding,
    Warm,
    Ok,
    Unmeasured,
}

impl Overview {
    /// Worst first. No figure decides among nodes, so that they keep their places.
    #[must_use]
    pub(crate) fn sorted(mut self) -> Self {
        self.pools.sort_by(|a, b| {
            let counts = |pool: &PoolSummary| Reverse((pool.breached_nodes, pool.unknown_nodes));
            let ratio = |pool: &PoolSummary| pool.breached_ratio().unwrap_or(-1.0);
            counts(a).cmp(&counts(b)).then(ratio(b).total_cmp(&ratio(a)))
        });
        self.nodes.sort_by_cached_key(|node| {
            let standing = node.standing().max(Attention::Quarantined);
            let trouble = (node.state != State::Breached, standing, node.worst_cause());
            (trouble, !node.is_quarantined(), node.name.clone())
        });
        self
    }

    /// The one that ends last.
    pub(crate) fn freeze_of(&self, pool: &str) -> Option<&Freeze> {
        let own = self.freezes.iter().filter(|it| it.pool.as_ref().is_none_or(|its| its == pool));
        own.max_by_key(|freeze| freeze.order.until.unwrap_or(i64::MAX))
    }
}

impl Freeze {
    pub(crate) fn sentence(&self, now: i64) -> String {
        let (place, flag) = match &self.pool {
            Some(pool) => (format!("pool {pool}"), format!(" --pool {pool}")),
            None => ("any pool".to_owned(), String::new()),
        };
        let order = self.order.with_time_left(now);
        format!("{order} Nothing new is begun in {place}. To end it: partywall thaw{flag}")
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
    pub(crate) fn standing(&self) -> Attention {
        match self.state {
            State::Probation => Attention::Recovering,
            _ if self.is_quarantined() => Attention::Quarantined,
            State::Breached => Attention::Breached,
            _ if self.unmeasured => Attention::Unmeasured,
            _ if !self.fresh => Attention::Silent,
            State::Unknown => Attention::Unknown,
            State::Ok if !self.findings.is_empty() => Attention::Finding,
            State::Ok if self.heat >= 0.5 => Attention::Warm,
            State::Ok => Attention::Ok,
        }
    }

    pub(crate) fn needs_attention(&self) -> bool {
        self.standing() < Attention::Warm || self.paused || self.order.is_some() || self.cordoned
    }

    /// A quarantined node is mostly breached or recovering too, and then counts for both.
    pub(crate) fn counts_as(&self, standing: Attention) -> bool {
        match standing {
            Attention::Breached => self.state == State::Breached,
            Attention::Quarantined => self.is_quarantined(),
            _ => self.standing() == standing,
        }
    }

    pub(crate) fn is_quarantined(&self) -> bool {
        self.hardness() == Some(Hardness::Hard)
    }

    pub(super) fn effect_of_a_quarantine(&self) -> &'static str {
        match (self.platform, self.in_nomad) {
            (Platform::Kubernetes, _) => "Quarantined: the hard taint keeps new pods off.",
            (Platform::Standalone, _) => {
                "Quarantined: the receivers of notify are told to keep new work off."
            }
            (Platform::Nomad, None) => "Quarantined, but not yet ineligible in Nomad.",
            (Platform::Nomad, Some(InNomad::Overruled)) => {
                "Quarantined, but an operator has since changed it in Nomad. partywall leaves it as \
                 it is there, also on release."
            }
            (Platform::Nomad, Some(InNomad::Drained)) => "Quarantined: Nomad has drained it.",
            (Platform::Nomad, Some(InNomad::Stranded)) => {
                "Quarantined: its drain has stopped a service that has not started again."
            }
            (Platform::Nomad, Some(InNomad::Ineligible | InNomad::Draining)) => {
                "Quarantined: it is ineligible in Nomad."
            }
        }
    }

    pub(crate) fn has_order(&self, kind: OrderKind) -> bool {
        self.order.as_ref().is_some_and(|order| order.action == kind)
    }

    pub(crate) fn hardness(&self) -> Option<Hardness> {
        self.taint.as_ref()?.parse().ok()
    }

    /// Such as `breached (silent)`.
    pub(crate) fn state_in_words(&self) -> String {
        if self.standing() == Attention::Unmeasured {
            return Attention::Unmeasured.to_string();
        }
        let notes = [
            (!self.fresh, "silent"),
            (!self.ready, "not ready"),
            (self.paused, "paused"),
            (self.has_order(OrderKind::Quarantine), "quarantined by hand"),
            (self.has_order(OrderKind::Drain), "drained by hand"),
            (self.cordoned, "cordoned"),
        ];
        let notes = notes.into_iter().filter_map(|(is, note)| is.then_some(note));
        let notes: Vec<_> = notes.chain(self.in_nomad.map(InNomad::in_words)).collect();
        let state = match self.state {
            State::Probation => Attention::Recovering.to_string(),
            state => state.to_string(),
        };
        if notes.is_empty() { state } else { format!("{state} ({})", notes.join(", ")) }
    }

    /// For a node on probation.
    pub(crate) fn recovery(&self) -> Option<String> {
        if self.state != State::Probation {
            return None;
        }
        if self.order.as_ref().is_some_and(|order| order.action.closes_the_node()) {
            return Some("The cause is no longer seen. The order by hand keeps the taint.".into());
        }
        let when = match self.hold_left_seconds {
            Some(left) if left >= 1.0 => format!("in about {}", age(left as i64)),
            Some(_) => "as soon as it has shown that it is well".to_owned(),
            None => {
                format!("after a hold of {}", age(self.hold_seconds.unwrap_or_default() as i64))
            }
        };
        Some(format!("The cause is no longer seen. If that lasts, the marks go {when}."))
    }

    /// That of its episode, or else of its worst finding.
    pub(crate) fn worst_cause(&self) -> Option<Cause> {
        self.cause.or_else(|| Some(self.findings.first()?.cause))
    }

    /// The harm so far and what is seen now, without the advice.
    pub(crate) fn measured(&self) -> Option<String> {
        if let Some(recovery) = self.recovery() {
            return Some(recovery);
        }
        let finding = self.findings.iter().find(|found| Some(found.cause) == self.worst_cause());
        let now = match (finding, self.cause) {
            (Some(found), _) => first_sentence(&found.message).to_owned(),
            (None, Some(_)) if self.fresh => "The cause is not seen at this moment.".to_owned(),
            (None, _) => format!("At the breach: {}", first_sentence(self.evidence.as_ref()?)),
        };
        match self.harm.as_ref().filter(|harm| Some(harm.cause) == self.cause) {
            Some(harm) => Some(format!("{harm} {now}")),
            None => Some(now),
        }
    }
}
