//! A node born on a bad host has no good history, but its peers have.

use std::collections::BTreeMap;

use crate::{
    model::{Code, LEAST_RISE_SECONDS, text::millis},
    rebalance::{
        plan::Plan,
        step::{Action, Step},
        view::{DiskHistory, Node},
    },
};

/// With the node itself.
const LEAST_NODES: usize = 5;
const TIMES_THE_MEDIAN: f64 = 3.0;
/// So that peers who differ widely among themselves accuse nobody.
const TIMES_THE_UPPER_QUARTILE: f64 = 2.0;

pub(crate) fn advise(nodes: &[&Node], plan: &mut Plan) {
    let mut groups: BTreeMap<_, BTreeMap<&str, (&Node, &DiskHistory)>> = BTreeMap::new();
    for &node in nodes.iter().filter(|node| node.fresh) {
        let Some(instance_type) = &node.instance_type else { continue };
        for disk in node.evidence.iter().flat_map(|evidence| &evidence.disks) {
            // One voice for each node, however many such disks it has: its slowest.
            let group = groups.entry((instance_type, &disk.model, &disk.kind)).or_default();
            let (_, slowest) = group.entry(&node.name).or_insert((node, disk));
            if disk.await_seconds > slowest.await_seconds {
                *slowest = disk;
            }
        }
    }
    let mut advice = BTreeMap::new();
    for ((instance_type, _, kind), members) in
        groups.iter().filter(|(_, all)| all.len() >= LEAST_NODES)
    {
        let mut awaits: Vec<_> = members.values().map(|(_, disk)| disk.await_seconds).collect();
        awaits.sort_by(f64::total_cmp);
        let (median, upper_quartile) =
            (awaits[awaits.len() / 2], awaits[(awaits.len() - 1) * 3 / 4]);
        let limit = (TIMES_THE_MEDIAN * median)
            .max(TIMES_THE_UPPER_QUARTILE * upper_quartile)
            .max(median + LEAST_RISE_SECONDS);
        for (node, disk) in members.values().filter(|(_, disk)| disk.await_seconds > limit) {
            let reason = format!(
                "{} has never done better than {} for {kind}, where the median of {} {instance_type} \
                 nodes is {}. It may have started on a bad host: replace the node.",
                disk.device,
                millis(disk.await_seconds),
                members.len(),
                millis(median),
            );
            advice
                .entry(&node.name)
                .or_insert(Step::new(Action::Advise, Code::SlowerThanPeers, reason).on(node));
        }
    }
    plan.steps.extend(advice.into_values());
}
