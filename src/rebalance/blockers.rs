//! What holds the work up until a person acts, and what that person should do.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    plan::Plan,
    step::{Action, Step},
    view::ClusterIndex,
};
use crate::model::{Code, text::count};

/// Picks the blockers among the plan's refusals and `waits`: one for each node and code, with what to do.
pub(super) fn among(waits: &[Step], plan: &Plan, cluster: &ClusterIndex) -> Vec<Step> {
    let gets_room = |step: &&Step| step.waits == Some(Code::Placeholder);
    let nodes_getting_room: BTreeSet<_> =
        plan.refused.iter().filter(gets_room).map(|it| &it.node).collect();
    let moves = plan.steps.iter().filter(|step| step.action == Action::Move);
    let nodes_being_emptied: BTreeSet<_> = moves.map(|step| &step.node).collect();
    let is_in_hand = |step: &Step| match step.code {
        Code::NoRoom => gets_room(&step),
        Code::LastNode => nodes_getting_room.contains(&step.node),
        Code::Occupied => {
            nodes_being_emptied.contains(&step.node) || nodes_getting_room.contains(&step.node)
        }
        _ => false,
    };
    let mut groups: BTreeMap<_, (&Step, usize)> = BTreeMap::new();
    for step in waits.iter().chain(&plan.refused).filter(|step| !is_in_hand(step)) {
        // A move that can wait is no incident.
        let is_of_a_healthy_node = step.pod.is_some()
            && (step.node.as_deref().and_then(|name| cluster.node(name))).is_some_and(|node| {
                !node.verdict.state.is_breached() && !node.is_drained_by_hand()
            });
        if !is_of_a_healthy_node {
            let (_, pods) = groups.entry((&step.pool, &step.node, &step.code)).or_insert((step, 0));
            *pods += usize::from(step.pod.is_some());
        }
    }
    let blocker = |(first, pods): (&Step, usize)| {
        let Step { code, node, waits, .. } = first;
        let instruction =
            code.instruction(cluster.view.platform, node.as_deref(), waits.is_some())?;
        let who = match (&first.pod, pods) {
            (None, _) => String::new(),
            (Some(pod), _) if first.action == Action::Resize => format!("{pod} is not resized. "),
            (Some(pod), 1) => format!("{pod} stays. "),
            (Some(pod), _) => format!("{pod} stays, like {}. ", count(pods - 1, "other pod")),
        };
        let reason = format!("{who}{} {instruction}", first.reason).trim_end().to_owned();
        Some(Step { reason, to: None, waits: None, ..first.clone() })
    };
    groups.into_values().filter_map(blocker).collect()
}
