//! Pools and nodes at a glance.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;
use serde_json::json;
use strum::{Display, EnumString, VariantArray};

use super::{config_rollout::ConfigRollout, upkeep::Upkeep};
use crate::{
    config::Mode,
    model::{
        Cause, Episode, Finding, Freezes, Harm, Health, Order, OrderKind, Platform, Reading,
        Report, SchedulerStatus, Signal, State,
        marks::Hardness,
        text::{age, first_sentence},
    },
    rebalance::{Step, view::Node},
};

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Overview {
    pub mode: Mode,
    pub pools: Vec<PoolSummary>,
    pub nodes: Vec<NodeSummary>,
    /// What holds the work up until a person acts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Step>,
    #[serde(
        skip_serializing_if = "Freezes::is_empty",
        serialize_with = "Freezes::serialize_as_a_list"
    )]
    pub freezes: Freezes,
    /// Those that have not begun.
    #[serde(
        rename = "laterFreezes",
        skip_serializing_if = "Freezes::is_empty",
        serialize_with = "Freezes::serialize_as_a_list"
    )]
    pub later_freezes: Freezes,
    pub config: ConfigRollout,
    pub upkeep: Upkeep,
    /// There is no cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub standalone: bool,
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
    /// How many of its nodes have each, of those whose agents have reported.
    pub cpu_models: BTreeMap<String, u32>,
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
    pub in_nomad: Option<SchedulerStatus>,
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
    #[serde(flatten, serialize_with = "episode_among_its_nodes_keys")]
    pub episode: Option<Episode>,
    pub health: Health,
    pub hold_left_seconds: Option<f64>,
    pub taint: Option<Hardness>,
    pub directive: Option<String>,
    pub findings: Vec<Finding>,
    pub harm: Option<Harm>,
    pub blind_spots: Vec<Signal>,
    /// The greatest share of its limit that a signal has reached.
    #[serde(skip)]
    pub heat: f64,
}

#[expect(clippy::ref_option, reason = "serde passes it so")]
fn episode_among_its_nodes_keys<S: serde::Serializer>(
    episode: &Option<Episode>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let episode = episode.as_ref();
    let keys = json!({
        "episode": episode.map(|it| &it.id),
        "cause": episode.map(|it| it.cause),
        "subject": episode.map(|it| &it.subject),
        "evidence": episode.map(|it| &it.evidence),
        "relapses": episode.map_or(0, |it| it.relapses),
        "holdSeconds": episode.map(|it| it.hold_seconds),
        "emptied": episode.is_some_and(|it| it.is_emptied),
    });
    keys.serialize(to)
}

/// How much attention a node needs, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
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
    /// Leaves out the other pools, with all that concerns only them.
    pub(crate) fn keep_pools(&mut self, is_wanted: impl Fn(&String) -> bool) {
        self.pools.retain(|pool| is_wanted(&pool.name));
        self.nodes.retain(|node| is_wanted(&node.pool));
        self.blockers.retain(|step| step.pool.as_ref().is_none_or(&is_wanted));
        self.freezes.retain(|pool, _| pool.is_none_or(|it| is_wanted(&it.to_owned())));
        self.later_freezes.retain(|pool, _| pool.is_none_or(|it| is_wanted(&it.to_owned())));
    }
    /// Worst first. No figure decides among nodes, so that they keep their places.
    #[must_use]
    pub(crate) fn sorted(mut self) -> Self {
        self.pools.sort_by(|a, b| {
            let counts = |pool: &PoolSummary| Reverse((pool.breached_nodes, pool.unknown_nodes));
            let ratio = |pool: &PoolSummary| pool.breached_ratio().unwrap_or(-1.0);
            counts(a).cmp(&counts(b)).then(ratio(b).total_cmp(&ratio(a)))
        });
        self.nodes.sort_by_cached_key(|node| {
            let attention = node.attention().max(Attention::Quarantined);
            let trouble = (!node.is_still_breached(), attention, node.worst_cause());
            (trouble, !node.is_quarantined(), node.name.clone())
        });
        self
    }
}

/// A sentence for each.
pub(crate) fn freezes_in_words(freezes: &Freezes, now: i64) -> impl Iterator<Item = String> {
    freezes.iter().map(move |(pool, order)| {
        let (place, flag) = match pool {
            Some(pool) => (format!("pool {pool}"), format!(" --pool {pool}")),
            None => ("any pool".to_owned(), String::new()),
        };
        let later = if order.has_begun(now) { "" } else { " --later" };
        let effect = match (order.has_begun(now), order.only_moves) {
            (true, false) => "Nothing new is begun",
            (true, true) => "Bad hosts are quarantined, but nothing is moved",
            (false, false) => "From then on nothing new is begun",
            (false, true) => "From then on nothing is moved",
        };
        format!(
            "{} {effect} in {place}. To end it: partywall thaw{flag}{later}",
            order.with_time_left(now)
        )
    })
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
    /// `report` is the latest, if it is recent.
    pub(crate) fn of(node: &Node, report: Option<&Report>, since: i64) -> Self {
        Self {
            name: node.name.clone(),
            uid: node.uid.clone(),
            pool: node.pool.clone(),
            zone: node.zone.clone(),
            platform: node.platform,
            in_nomad: node.in_scheduler,
            state: node.state(),
            since,
            fresh: report.is_some(),
            ready: node.ready,
            paused: node.paused,
            cordoned: node.cordoned,
            order: node.order().cloned(),
            unmeasured: !node.can_run_an_agent(),
            episode: node.verdict.episode.clone(),
            health: node.health,
            hold_left_seconds: report.and_then(|report| report.hold_left_seconds),
            taint: node.taint,
            directive: node.directive.as_ref().map(|it| <&str>::from(it).to_owned()),
            findings: report.map(|report| report.findings.clone()).unwrap_or_default(),
            harm: report.and_then(|report| report.harm.clone()),
            blind_spots: report.map(|report| report.blind_spots.clone()).unwrap_or_default(),
            heat: report
                .iter()
                .flat_map(|it| &it.signals.readings)
                .filter_map(Reading::heat)
                .fold(0.0, f64::max),
        }
    }

    /// Leaves what makes one state of a node differ from the next.
    pub(crate) fn without_figures(mut self) -> Self {
        (self.since, self.heat, self.harm, self.hold_left_seconds) = <_>::default();
        if self.state != State::Probation {
            self.health = Health::Unknown;
        }
        for found in &mut self.findings {
            *found = Finding {
                pod: found.pod.take(),
                ..Finding::new(found.cause, &found.subject, 0.0, String::new())
            };
        }
        self
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        self.episode.as_ref().map(|episode| episode.cause)
    }

    pub(crate) fn is_emptied(&self) -> bool {
        self.episode.as_ref().is_some_and(|episode| episode.is_emptied)
    }

    /// On probation, with nothing against its release.
    pub(crate) fn is_recovering(&self) -> bool {
        self.state == State::Probation && !self.is_emptied() && self.health != Health::StillBad
    }

    fn is_still_breached(&self) -> bool {
        self.state.is_breached() && !self.is_recovering()
    }

    /// In the state that it is shown in.
    pub(crate) fn age(&self, now: i64) -> String {
        match (&self.episode, self.hold_left_seconds) {
            (Some(episode), Some(left)) if self.is_recovering() => {
                age((episode.hold_seconds - left) as i64)
            }
            _ => age(now - self.since),
        }
    }
    pub(crate) fn attention(&self) -> Attention {
        match self.state {
            _ if self.is_recovering() => Attention::Recovering,
            _ if self.is_quarantined() => Attention::Quarantined,
            State::Breached | State::Probation => Attention::Breached,
            _ if self.unmeasured => Attention::Unmeasured,
            _ if !self.fresh => Attention::Silent,
            State::Unknown => Attention::Unknown,
            State::Ok if !self.findings.is_empty() => Attention::Finding,
            State::Ok if self.heat >= 0.5 => Attention::Warm,
            State::Ok => Attention::Ok,
        }
    }

    pub(crate) fn needs_attention(&self) -> bool {
        self.attention() < Attention::Warm || self.paused || self.order.is_some() || self.cordoned
    }

    /// A node that is quarantined or silent can be breached or recovering too, and then counts for both.
    pub(crate) fn counts_as(&self, attention: Attention) -> bool {
        match attention {
            Attention::Breached => self.is_still_breached(),
            Attention::Silent => !self.fresh && !self.unmeasured,
            Attention::Quarantined => self.is_quarantined(),
            _ => self.attention() == attention,
        }
    }

    pub(crate) fn is_quarantined(&self) -> bool {
        self.taint == Some(Hardness::Hard)
    }

    pub(super) fn effect_of_a_quarantine(&self) -> &'static str {
        match (self.platform, self.in_nomad) {
            (Platform::Kubernetes, _) => "Quarantined: the hard taint keeps new pods off.",
            (Platform::Standalone, _) => {
                "Quarantined: the receivers of notify are told to keep new work off."
            }
            (Platform::Nomad, None) => "Quarantined, but not yet ineligible in Nomad.",
            (Platform::Nomad, Some(SchedulerStatus::Overruled)) => {
                "Quarantined, but an operator has since changed it in Nomad. partywall leaves it as \
                 it is there, also on release."
            }
            (Platform::Nomad, Some(SchedulerStatus::Drained)) => {
                "Quarantined: Nomad has drained it."
            }
            (Platform::Nomad, Some(SchedulerStatus::Stranded)) => {
                "Quarantined: its drain has stopped a service that has not started again."
            }
            (Platform::Nomad, Some(SchedulerStatus::Ineligible | SchedulerStatus::Draining)) => {
                "Quarantined: it is ineligible in Nomad."
            }
        }
    }

    pub(crate) fn has_order(&self, kind: OrderKind) -> bool {
        self.order.as_ref().is_some_and(|order| order.action == kind)
    }

    /// Such as `breached (silent)`.
    pub(crate) fn state_in_words(&self) -> String {
        if self.attention() == Attention::Unmeasured {
            return Attention::Unmeasured.to_string();
        }
        let notes = [
            (self.is_emptied(), "emptied"),
            (!self.fresh, "silent"),
            (!self.ready, "not ready"),
            (self.paused, "paused"),
            (self.has_order(OrderKind::Quarantine), "quarantined by hand"),
            (self.has_order(OrderKind::Drain), "drain ordered"),
            (self.cordoned, "cordoned"),
        ];
        let notes = notes.into_iter().filter_map(|(is, note)| is.then_some(note));
        let notes: Vec<_> = notes.chain(self.in_nomad.map(SchedulerStatus::in_words)).collect();
        let state = match self.state {
            _ if self.is_recovering() => Attention::Recovering.to_string(),
            State::Probation => Attention::Breached.to_string(),
            state => state.to_string(),
        };
        if notes.is_empty() { state } else { format!("{state} ({})", notes.join(", ")) }
    }

    /// For a node on probation.
    pub(crate) fn recovery(&self) -> Option<String> {
        if self.state != State::Probation {
            return None;
        }
        if self.health == Health::StillBad {
            return Some(
                "It has too little work to be harmed, but is still bad when put to the test."
                    .into(),
            );
        }
        if self.is_emptied() {
            return Some(
                "It was harmed until it was emptied, and has not been shown well since.".into(),
            );
        }
        if self.is_relapsing() {
            return Some("The cause is seen again, so its hold has stopped.".into());
        }
        if self.order.as_ref().is_some_and(|order| order.action.closes_the_node()) {
            return Some("The cause is no longer seen. The order by hand keeps the taint.".into());
        }
        let when = match self.hold_left_seconds {
            Some(left) if left >= 1.0 => format!("in about {}", age(left as i64)),
            Some(_) => "as soon as it has shown that it is well".to_owned(),
            None => format!("after a hold of {}", age(self.episode.as_ref()?.hold_seconds as i64)),
        };
        Some(format!("The cause is no longer seen. If that lasts, the marks go {when}."))
    }

    pub(crate) fn is_relapsing(&self) -> bool {
        self.state == State::Probation
            && self.findings.iter().any(|it| Some(it.cause) == self.cause())
    }

    /// That of its episode, or else of its worst finding.
    pub(crate) fn worst_cause(&self) -> Option<Cause> {
        self.cause().or_else(|| Some(self.findings.first()?.cause))
    }

    /// The harm so far and what is seen now, without the advice.
    pub(crate) fn measured(&self) -> Option<String> {
        if let Some(recovery) = self.recovery() {
            return Some(recovery);
        }
        let finding = self.findings.iter().find(|found| Some(found.cause) == self.worst_cause());
        let now = match (finding, self.cause()) {
            (Some(found), _) => first_sentence(&found.message).to_owned(),
            (None, Some(_)) if self.fresh => {
                "At this moment the cause is not seen, or is under its threshold.".to_owned()
            }
            (None, _) => {
                format!("At the breach: {}", first_sentence(&self.episode.as_ref()?.evidence))
            }
        };
        match self.harm.as_ref().filter(|harm| Some(harm.cause) == self.cause()) {
            Some(harm) => Some(format!("{harm} {now}")),
            None => Some(now),
        }
    }
}
