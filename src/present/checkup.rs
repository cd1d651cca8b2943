//! What in a cluster would work against partywall, or the other way round.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Level, NodeSummary, Upkeep};
use crate::{
    model::{
        Cause, Signal, State,
        marks::{CAUSE_LABEL, Hardness, ISOLATION_LABEL, TAINT_KEY},
        text::{count, some_of},
    },
    rebalance::{
        Step,
        view::{Node, Pod, Taint},
    },
};

/// The first minor release of Cluster Autoscaler that knows our taint's prefix.
const KNOWS_STATUS_TAINTS: u32 = 29;
/// Labels that come and go with a breach.
const PASSING_LABELS: [&str; 2] = [ISOLATION_LABEL, CAUSE_LABEL];

/// A Cluster Autoscaler that runs as a pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Autoscaler {
    pub image: String,
    /// Its command and arguments.
    pub words: Vec<String>,
}

impl Autoscaler {
    /// Each value that the flag is given.
    fn flag(&self, name: &str) -> Vec<&str> {
        let words: Vec<_> = self.words.iter().flat_map(|word| word.split_whitespace()).collect();
        let values = words.iter().enumerate().filter_map(|(at, word)| {
            let rest = word.strip_prefix("--")?.strip_prefix(name)?;
            let next = words.get(at + 1).copied().filter(|next| !next.starts_with('-'));
            if rest.is_empty() { Some(next.unwrap_or("true")) } else { rest.strip_prefix('=') }
        });
        values.collect()
    }

    fn minor_release(&self) -> Option<u32> {
        self.image.split_once(":v1.")?.1.split('.').next()?.parse().ok()
    }

    /// `placeholder_priority` is given where placeholders are in use.
    fn traps(&self, placeholder_priority: Option<i32>) -> Vec<String> {
        let mut traps = Vec::new();
        let is_named = |flag| self.flag(flag).contains(&TAINT_KEY);
        if let Some(minor) = self.minor_release().filter(|minor| *minor < KNOWS_STATUS_TAINTS) {
            traps.push(format!(
                "Cluster Autoscaler 1.{minor} copies our taint into its node templates, so one \
                 quarantine can stop a pool from growing. Upgrade it to 1.{KNOWS_STATUS_TAINTS}."
            ));
        }
        for flag in ["startup-taint", "ignore-taint"].into_iter().filter(|flag| is_named(flag)) {
            traps.push(format!(
                "--{flag} names our taint, so tainted nodes count as unready. Remove it."
            ));
        }
        let ignored = self.flag("balancing-ignore-label");
        let heeded = PASSING_LABELS.iter().filter(|label| !ignored.contains(label));
        let heeded: Vec<_> =
            heeded.map(|label| format!("--balancing-ignore-label={label}")).collect();
        if self.flag("balance-similar-node-groups").last() == Some(&"true")
            && self.flag("balancing-label").is_empty()
            && !heeded.is_empty()
        {
            let flags = heeded.join(" ");
            traps.push(format!("A breach makes similar node groups look different. Add {flags}"));
        }
        let cutoff =
            self.flag("expendable-pods-priority-cutoff").pop().and_then(|it| it.parse().ok());
        let cutoff = cutoff.unwrap_or(-10);
        if let Some(priority) = placeholder_priority.filter(|priority| *priority < cutoff) {
            traps.push(format!(
                "Placeholders have priority {priority}, and Cluster Autoscaler adds no node below \
                 {cutoff}. Set placeholders.priorityClass."
            ));
        }
        traps
    }
}

/// Whether it must have a label that comes and goes.
pub(crate) fn selects_by_verdict(pod: &Pod) -> bool {
    let terms = pod.rules.node_affinity.iter().flat_map(|affinity| &affinity.0);
    let selectors = terms.map(|term| &term.labels).chain([&pod.rules.node_selector]);
    selectors.flat_map(|selector| &selector.0).any(|(key, _)| PASSING_LABELS.contains(&&**key))
}

/// `selecting` names the pods that [select by verdict](selects_by_verdict).
pub(crate) fn autoscaling(
    nodes: &[Node],
    autoscalers: &BTreeSet<Autoscaler>,
    selecting: &[String],
    placeholder_priority: Option<i32>,
) -> Vec<Check> {
    let mut traps: Vec<_> =
        autoscalers.iter().flat_map(|it| it.traps(placeholder_priority)).collect();
    if !selecting.is_empty() {
        traps.push(format!(
            "{} must have {ISOLATION_LABEL} or {CAUSE_LABEL}. An autoscaler's node template lacks \
             these labels or copies a breached node's, and then adds no node. Prefer them instead.",
            some_of(selecting)
        ));
    }
    let mut checks: Vec<_> =
        traps.into_iter().map(|it| Level::Warning.of("autoscaler", it)).collect();
    let of_karpenter = nodes.iter().filter(|node| node.soft_taint_is_hard).count();
    if of_karpenter > 0 {
        let nodes = count(of_karpenter, "node");
        let message = format!(
            "Karpenter takes a soft taint for a hard one, so its {nodes} get a taint only within the \
             quarantine budget. It does not replace a node for a breach."
        );
        checks.push(Level::Ok.of("autoscaler", message));
    } else if checks.is_empty() {
        let message = if autoscalers.is_empty() {
            "No trap found. The flags of an autoscaler that your provider runs cannot be seen."
        } else {
            "No trap found in Cluster Autoscaler's release and flags."
        };
        checks.push(Level::Ok.of("autoscaler", message));
    }
    checks
}

/// Each DaemonSet is given as the pod that it would make.
pub(crate) fn daemon_sets(templates: &[&Pod]) -> Check {
    let hard = |cause| Taint::ours(Some(cause), Hardness::Hard);
    let taints: Vec<_> = Cause::known().filter(|cause| cause.is_host()).map(hard).collect();
    let kept_out = templates.iter().filter(|pod| !taints.iter().all(|taint| pod.tolerates(taint)));
    let kept_out: Vec<_> = kept_out.map(|pod| pod.full_name()).collect();
    if kept_out.is_empty() {
        let all = count(templates.len(), "DaemonSet");
        return Level::Ok.of("daemon-sets", format!("Of {all}, the hard taint keeps none out."));
    }
    let message = format!(
        "On a quarantined node, a pod of these is not replaced once it is deleted or updated: {}. \
         Give them the toleration {{key: {TAINT_KEY}, operator: Exists}}.",
        kept_out.join(", ")
    );
    Level::Warning.of("daemon-sets", message)
}

/// `heard` has the nodes that report, or else, with no aggregator to ask, those with a Ready agent.
pub(crate) fn agents(nodes: &[Node], heard: &BTreeSet<String>, verb: &str) -> Check {
    let expected: Vec<_> =
        nodes.iter().filter(|node| node.should_report()).map(|it| &it.name).collect();
    let silent: Vec<_> = expected.iter().filter(|name| !heard.contains(**name)).collect();
    let all = count(expected.len(), "Ready Linux node");
    if silent.is_empty() {
        return Level::Ok.of("agents", format!("An agent {verb} on each of {all}."));
    }
    let message = format!(
        "No agent {verb} on {} of {all}: {}. Right after an install, wait a minute. Otherwise look at those pods' events and logs.",
        silent.len(),
        some_of(&silent)
    );
    Level::Failure.of("agents", message)
}

impl Upkeep {
    /// `pools` are those that have nodes.
    pub(crate) fn checks(&self, pools: &[&str]) -> Vec<Check> {
        let Self { version, mismatched_agents: agents, unmatched_pools, stuck_pools, .. } = self;
        let mut checks =
            Vec::from_iter(self.missing_leader().map(|it| Level::Failure.of("leader", it)));
        if !agents.is_empty() {
            let (amount, nodes) = (count(agents.len(), "agent"), some_of(agents));
            let words = format!(
                "The aggregator is {version}, which does not go with {amount} ({nodes}). An agent may be of the same minor release, or of the one before."
            );
            checks.push(Level::Failure.of("versions", words));
        }
        checks.extend(unmatched_pools.iter().map(|name| {
            let words = format!(
                "The config's pool {name} matches no node, so its policy holds nowhere. The nodes are in: {}. If it is only empty for now, give it a shape.",
                pools.join(", ")
            );
            Level::Warning.of("pools", words)
        }));
        checks.extend(stuck_pools.iter().map(|name| {
            let words = format!(
                "A freeze with no end holds up the relief of pool {name}. partywall status says how to end it."
            );
            Level::Warning.of("freeze", words)
        }));
        checks
    }
}

pub(crate) fn blocker(Step { node, pool, code, reason, .. }: &Step) -> Check {
    match (node, pool) {
        (Some(node), _) => Level::Warning.of(&code.to_string(), format!("On {node}: {reason}")),
        (None, Some(_)) => Level::Warning.of(&code.to_string(), reason),
        (None, None) => Level::Failure.of(&code.to_string(), reason),
    }
}

/// `now` is in Unix seconds.
pub(crate) fn blind_spots(nodes: &[NodeSummary], now: i64) -> Vec<Check> {
    // A signal counts as missing until it has been read twice, and reports are ten seconds apart.
    const STARTING_SECONDS: i64 = 30;
    let is_starting =
        |node: &NodeSummary| node.state == State::Unknown && now - node.since < STARTING_SECONDS;
    let mut by_signal: BTreeMap<Signal, Vec<&str>> = BTreeMap::new();
    for node in nodes.iter().filter(|node| !is_starting(node)) {
        node.blind_spots.iter().for_each(|it| by_signal.entry(*it).or_default().push(&node.name));
    }
    let check = |(signal, nodes): (Signal, Vec<&str>)| {
        let remedy = signal.remedy();
        Level::Warning.of(signal.as_ref(), format!("Missing on {}. {remedy}", some_of(&nodes)))
    };
    by_signal.into_iter().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_that_has_just_started_has_no_blind_spots_yet() {
        let blind = vec![Signal::Pressure];
        let nodes = [NodeSummary {
            state: State::Unknown,
            since: 100,
            blind_spots: blind,
            ..<_>::default()
        }];
        assert_eq!([blind_spots(&nodes, 105).len(), blind_spots(&nodes, 160).len()], [0, 1]);
    }

    #[test]
    fn an_autoscalers_flags_are_read_however_they_are_written() {
        let ignoring = format!(
            "--balance-similar-node-groups --balancing-ignore-label {ISOLATION_LABEL} --balancing-ignore-label={CAUSE_LABEL}"
        );
        for (tag, flags, words) in [
            ("v1.34.0", "--v=4", None),
            ("latest", "--balance-similar-node-groups=false", None),
            ("v1.34.0", &ignoring, None),
            ("v1.34.0", "--balance-similar-node-groups --v=4", Some("look different")),
            ("v1.28.2", "", Some("1.28 copies our taint")),
            ("v1.34.0", &format!("--startup-taint={TAINT_KEY}"), Some("count as unready")),
            ("v1.34.0", "--expendable-pods-priority-cutoff=0", Some("priority -10")),
        ] {
            let autoscaler =
                Autoscaler { image: format!("ca:{tag}"), words: vec![flags.to_owned()] };
            let traps = autoscaler.traps(Some(-10));
            assert_eq!(traps.len(), usize::from(words.is_some()), "{flags}: {traps:?}");
            assert!(traps.concat().contains(words.unwrap_or_default()), "{traps:?}");
        }
    }
}
