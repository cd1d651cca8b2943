//! Waits that are kept in memory only. A restart lengthens them, which is the safe side. Only that of
//! a breach is taken up again, from what its agent has measured.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use super::settling::{Breach, wait_of_a_latecomer};
use crate::{
    config::Policy,
    model::{Cause, Code, Directive, Episode, Moment, Refusal},
    rebalance::{
        Inputs,
        eligibility::consent,
        planner::Planning,
        problem::{Problem, ProblemKind},
        view::{ClusterIndex, Node, Pod},
    },
};

/// For an agent to set the hard taint once it has the directive.
const TAINT_TIMEOUT: Duration = Duration::from_mins(1);
const DISTRUST_ENDS: Duration = Duration::from_mins(10);
/// A starved pod has no episode, so its wait runs on through a lull of up to this.
const LONGEST_LULL: Duration = Duration::from_mins(2);

/// When each of these was first seen.
#[derive(Debug, Default)]
pub(super) struct WaitingTimes {
    /// By episode. They run on through lulls and probation.
    bad_hosts: BTreeMap<EpisodeId, Breach>,
    noisy_nodes: BTreeMap<EpisodeId, Breach>,
    /// When the record of the latest moves was last lost.
    ledger_lost: Option<Moment>,
    /// Offenders, and the victims of their I/O. By episode and pod UID.
    noisy_pods: BTreeMap<(EpisodeId, String), Moment>,
    /// By pod UID, from when until when it was seen to starve.
    victims: BTreeMap<String, Range<Moment>>,
    /// By controller UID.
    misplaced_workloads: BTreeMap<String, Moment>,
    /// Grants that have not led to a hard taint.
    unheeded_grants: BTreeMap<EpisodeId, Moment>,
    /// By Node UID.
    dead_agents: BTreeMap<String, Moment>,
}

/// The name of a node, and the id of its open episode.
type EpisodeId = (String, String);

fn episode_of(node: &Node) -> Option<EpisodeId> {
    if node.paused {
        return None;
    }
    let episode = node.breach()?;
    Some((node.name.clone(), episode.id.clone()))
}

/// Starts what is new, and forgets what is left out.
fn run<K: Ord>(since: &mut BTreeMap<K, Moment>, now: Moment, keys: impl IntoIterator<Item = K>) {
    let keys: BTreeSet<_> = keys.into_iter().collect();
    since.retain(|key, _| keys.contains(key));
    for key in keys {
        since.entry(key).or_insert(now);
    }
}

/// The same for the breaches of `nodes`.
fn follow<'a>(
    breaches: &mut BTreeMap<EpisodeId, Breach>,
    now: Moment,
    nodes: impl Iterator<Item = &'a Node>,
) {
    let mut earlier = std::mem::take(breaches);
    for node in nodes {
        if let Some(episode) = episode_of(node) {
            let mut breach = earlier.remove(&episode).unwrap_or_else(|| Breach::new(now));
            breach.handle_node(now, node);
            breaches.insert(episode, breach);
        }
    }
}

impl WaitingTimes {
    /// Each problem waits again, so that forgotten rate limits and cool-downs end.
    pub(super) fn settle_again(&mut self, now: Moment) {
        self.ledger_lost = Some(now);
        self.bad_hosts.clear();
        self.noisy_nodes.clear();
        self.noisy_pods.clear();
        self.victims.clear();
        self.misplaced_workloads.clear();
    }

    /// `written` has the directive that each Node was seen with.
    pub(super) fn handle_nodes(
        &mut self,
        now: Moment,
        cluster: &ClusterIndex,
        written: &[Option<Directive>],
    ) {
        let nodes = &cluster.view.nodes;
        follow(&mut self.bad_hosts, now, nodes.iter().filter(|it| it.is_bad_host()));
        let noisy = nodes.iter().filter(|it| it.cause() == Some(Cause::NoisyPod));
        follow(&mut self.noisy_nodes, now, noisy);
        run(&mut self.dead_agents, now, without_an_agent(cluster).map(|node| node.uid.clone()));

        let distrusted = self.unheeded_for(now, TAINT_TIMEOUT..DISTRUST_ENDS);
        let mut unheeded = Vec::new();
        for (node, directive) in nodes.iter().zip(written) {
            // Such a node gives up its slot, and for a while is not trusted with another's.
            let is_granted = matches!(directive, Some(Directive::Quarantine { .. }))
                || distrusted.contains(&node.name);
            if is_granted && node.fresh && !node.has_hard_taint() {
                unheeded.extend(episode_of(node));
            }
        }
        run(&mut self.unheeded_grants, now, unheeded);
    }

    pub(super) fn handle_problems(
        &mut self,
        now: Moment,
        cluster: &ClusterIndex,
        planning: &Planning,
    ) {
        let is_open = |episode: &EpisodeId| {
            cluster.node(&episode.0).and_then(episode_of).as_ref() == Some(episode)
        };
        self.noisy_pods.retain(|(episode, _), _| is_open(episode));
        self.victims.retain(|_, seen| now.since(seen.end) <= LONGEST_LULL);
        let mut misplaced = Vec::new();
        for problem in planning.problems() {
            match (&problem.kind, episode_of(problem.node), problem.pod.workload()) {
                (ProblemKind::Offender { .. } | ProblemKind::DiskVictim, Some(episode), _) => {
                    self.noisy_pods.entry((episode, problem.pod.uid.clone())).or_insert(now);
                }
                (ProblemKind::Victim { .. }, ..) => {
                    self.victims.entry(problem.pod.uid.clone()).or_insert(now..now).end = now;
                }
                (kind, _, Some(workload)) if kind.is_elective() => {
                    misplaced.push(workload.uid.clone());
                }
                _ => {}
            }
        }
        run(&mut self.misplaced_workloads, now, misplaced);
    }

    /// What a pod's problem has to wait for, whatever its remedy.
    pub(super) fn check_pod(
        &self,
        now: Moment,
        problem: &Problem,
        inputs: Inputs,
    ) -> Result<(), Refusal> {
        let Problem { pod, node, kind, .. } = problem;
        self.check_lasted(now, kind, node, Some(pod), inputs.policy)?;
        consent::check_listed(pod, &inputs.cluster.view.catalogue)?;
        if kind.drains_the_node() && !problem.is_on_the_last_node() {
            check_tainted(node)?;
        }
        check_evidence(kind, node)
    }

    /// The same for a node that is to be drained as a whole, or replaced.
    pub(super) fn check_node(
        &self,
        now: Moment,
        kind: &ProblemKind,
        node: &Node,
        policy: &Policy,
    ) -> Result<(), Refusal> {
        self.check_lasted(now, kind, node, None, policy)?;
        check_tainted(node)?;
        check_evidence(kind, node)
    }

    fn check_lasted(
        &self,
        now: Moment,
        kind: &ProblemKind,
        node: &Node,
        pod: Option<&Pod>,
        policy: &Policy,
    ) -> Result<(), Refusal> {
        let policy = policy.of_pool(&node.pool);
        let is_of_noise = kind.cause() == Some(Cause::NoisyPod);
        let breaches = if is_of_noise { &self.noisy_nodes } else { &self.bad_hosts };
        let breach = episode_of(node).and_then(|episode| breaches.get(&episode));
        let since = match kind {
            ProblemKind::Drain | ProblemKind::Migration => return Ok(()),
            ProblemKind::BadHost { .. } | ProblemKind::LastingFault { .. } => {
                breach.map(|breach| &breach.first_seen)
            }
            ProblemKind::Victim { .. } => {
                pod.and_then(|pod| Some(&self.victims.get(&pod.uid)?.start))
            }
            ProblemKind::Offender { .. } | ProblemKind::DiskVictim => {
                pod.and_then(|pod| self.noisy_pods.get(&(episode_of(node)?, pod.uid.clone())))
            }
            ProblemKind::PiledUp | ProblemKind::AwayFromHome { .. } => {
                pod.and_then(|pod| self.misplaced_workloads.get(&pod.workload()?.uid))
            }
        };
        let to_replace = policy.remedies.replace_node.unwrap_or_default().after;
        let after = match kind {
            // A host that keeps relapsing has shown enough.
            ProblemKind::LastingFault { .. } if node.breach().is_some_and(Episode::is_chronic) => {
                to_replace.min(policy.moves.longest_wait())
            }
            ProblemKind::LastingFault { .. } => to_replace,
            ProblemKind::Offender { .. } | ProblemKind::DiskVictim => {
                wait_of_a_latecomer(node, policy)
            }
            _ => policy.moves.longest_wait(),
        };
        // The fault's age says nothing of a pod that has joined in since.
        let is_of_the_breach = |breach: &&Breach| match kind {
            ProblemKind::BadHost { .. } => true,
            ProblemKind::Offender { .. } if !is_named_by_the_breach(pod, node) => false,
            _ => is_of_noise && since.is_some_and(|since| breach.began_with(*since)),
        };
        let left = match breach.filter(is_of_the_breach) {
            Some(breach) => breach.wait_left(now, node, policy, self.ledger_lost),
            None => after.saturating_sub(since.map_or(Duration::ZERO, |since| now.since(*since))),
        };
        if left.is_zero() {
            return Ok(());
        }
        Err(Refusal::new(Code::Settling, "It has not lasted long enough.").ending_in(left))
    }

    pub(super) fn due_for_replacement(
        &self,
        now: Moment,
        cluster: &ClusterIndex,
        policy: &Policy,
    ) -> BTreeSet<String> {
        let bad_hosts = self.bad_hosts.keys().filter_map(|(name, _)| cluster.node(name));
        let is_due = |node: &&Node| {
            let kind = node.cause().map(|cause| ProblemKind::LastingFault { cause });
            kind.is_some_and(|kind| self.check_lasted(now, &kind, node, None, policy).is_ok())
        };
        bad_hosts.filter(is_due).map(|node| node.name.clone()).collect()
    }

    pub(super) fn untainted_nodes(&self, now: Moment) -> BTreeSet<String> {
        self.unheeded_for(now, TAINT_TIMEOUT..Duration::MAX)
    }

    fn unheeded_for(&self, now: Moment, span: Range<Duration>) -> BTreeSet<String> {
        let grants = self.unheeded_grants.iter();
        let in_span = grants.filter(|(_, since)| span.contains(&now.since(**since)));
        in_span.map(|((name, _), _)| name.clone()).collect()
    }

    pub(super) fn without_an_agent_for(&self, now: Moment, node: &Node) -> Duration {
        self.dead_agents.get(&node.uid).map_or(Duration::ZERO, |since| now.since(*since))
    }
}

fn is_named_by_the_breach(pod: Option<&Pod>, node: &Node) -> bool {
    pod.zip(node.breach()).is_some_and(|(pod, episode)| episode.subject == pod.cgroup_uid())
}

fn check_tainted(node: &Node) -> Result<(), Refusal> {
    if !node.is_quarantined() {
        return Err(Refusal::new(Code::Tainting, "Its node has no hard taint yet."));
    }
    Ok(())
}

fn check_evidence(kind: &ProblemKind, node: &Node) -> Result<(), Refusal> {
    if kind.cause().is_some() && !node.harm_goes_on && !node.is_still_bad {
        return Err(Refusal::new(Code::NoEvidence, "Its agent does not measure the harm now."));
    }
    Ok(())
}

/// Nodes with marks, but with neither a Ready agent pod nor a recent report.
fn without_an_agent<'a>(cluster: &ClusterIndex<'a>) -> impl Iterator<Item = &'a Node> {
    let nodes = cluster.view.nodes.iter();
    let mut silent: BTreeMap<&str, &Node> = nodes
        .filter(|it| it.has_marks && it.evidence.is_none())
        .map(|it| (&*it.name, it))
        .collect();
    if !silent.is_empty() {
        for agent in cluster.view.pods.iter().filter(|pod| pod.ready && pod.is_an_agent()) {
            silent.remove(agent.node.as_deref().unwrap_or_default());
        }
    }
    silent.into_values()
}
