//! For an offender that stays: first what each of its victims needs, then a limit on itself.

use crate::{
    model::{Advice, Code, Occupant, Resource},
    rebalance::{
        plan::Plan,
        step::{Action, Step},
        view::{ClusterIndex, Node, Pod, Resources},
    },
};

pub(crate) fn advise(
    offender: &Pod,
    uses: &Resources,
    node: &Node,
    cluster: &ClusterIndex,
    plan: &mut Plan,
) {
    let Some(resource) = uses.beyond(&offender.requests) else { return };
    for need in node.cpu_needs() {
        let mut pods = cluster.pods_on(node).iter();
        let Some(victim) = pods.find(|pod| pod.cgroup_uid() == need.uid) else { continue };
        let advice = Advice::RaiseVictimRequest(need.millicores as f64 / 1e3);
        let reason = format!("{} waits for CPU. {advice}", victim.full_name());
        let step = Step::new(Action::Advise, Code::RaiseRequest, reason).on(node).of(victim);
        // Two offenders have the same victims.
        let says_it = |it: &Step| *it == step || it.action == Action::Resize && it.pod == step.pod;
        if !plan.steps.iter().any(says_it) {
            plan.steps.push(step);
        }
    }
    let amounts = [uses.get(resource), offender.requests.get(resource)];
    let (resource, [used, requested]) = match resource {
        "cpu" => (Resource::Cpu, amounts.map(|millicores| format!("{millicores}m"))),
        _ => (Resource::Memory, amounts.map(|bytes| format!("{}Mi", bytes >> 20))),
    };
    let reason = format!(
        "{} uses {used} of {resource} on a request of {requested}. {}",
        offender.full_name(),
        Advice::RestrainUser(Occupant::Pod, resource),
    );
    plan.steps.push(Step::new(Action::Advise, Code::LimitOffender, reason).on(node).of(offender));
}
