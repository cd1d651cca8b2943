//! What stands for a tenant's CPU request. Runtimes make weights by different formulas, so one counts
//! only beside those of its siblings.

use std::collections::BTreeMap;

use super::rates::PodUsage;
use crate::model::CpuWeight;

/// Gives each tenant its share of all that they use. Idle ones have theirs too, as an idle pod has its
/// request: among the busy ones alone, the kernel sees to it that none gets more than its share.
pub(super) fn share_out(pods: &mut [PodUsage]) {
    let all_cpus: f64 = pods.iter().map(PodUsage::cpus).sum();
    let tenants = pods.iter().filter(|pod| pod.cpu_weight.is_some());

    let mut children: BTreeMap<&str, BTreeMap<&str, f64>> = BTreeMap::new();
    for Level { parent, name, weight } in tenants.flat_map(levels) {
        children.entry(parent).or_default().insert(name, weight);
    }
    let sums: BTreeMap<_, f64> =
        children.iter().map(|(it, all)| (*it, all.values().sum())).collect();
    let share = |level: Level| level.weight / sums[level.parent];
    let request = |pod: &PodUsage| match pod.cpu_weight {
        Some(_) => Some(all_cpus * levels(pod).map(share).product::<f64>()),
        None => pod.cpu_request,
    };
    let requests: Vec<_> = pods.iter().map(request).collect();
    pods.iter_mut().zip(requests).for_each(|(pod, request)| pod.cpu_request = request);
}

/// The weight that `victim`'s own has to exceed. `None` unless they are siblings.
pub(super) fn to_outweigh(user: &PodUsage, victim: &PodUsage) -> Option<CpuWeight> {
    let [above_user, above_victim] = [user, victim].map(|it| it.parents.last().map(|it| &it.path));
    user.cpu_weight.filter(|_| above_user == above_victim)
}

struct Level<'a> {
    parent: &'a str,
    name: &'a str,
    weight: f64,
}

/// From the top down to the tenant itself.
fn levels(pod: &PodUsage) -> impl Iterator<Item = Level<'_>> {
    let above = pod.parents.iter().map(|parent| (&*parent.path, parent.cpu_weight));
    above.chain([(&*pod.uid, pod.cpu_weight)]).scan("", |parent, (name, weight)| {
        let weight = weight.unwrap_or(CpuWeight::DEFAULT).value().max(1) as f64;
        Some(Level { parent: std::mem::replace(parent, name), name, weight })
    })
}
