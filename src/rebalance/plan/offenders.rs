//! A noisy pod is noisy anywhere. The scheduler goes by its request, so moving it helps only if
//! every node that it might get has room for what it really uses.

use std::sync::Arc;

use super::{
    Action, Plan, Refusal, Step,
    fit::Fit,
    movable::{self, Tenants},
    quarantine::Source,
    route::{Purpose, Route},
};
use crate::{
    model::{Advice, Cause, Hardness, Resource, State},
    rebalance::{
        ClusterView, Resources,
        view::{Node, Offender, Pod},
    },
};

const MEBIBYTE: u64 = 1 << 20;

pub(super) fn move_or_advise<'a>(
    Source { node, episode, hindrance }: &Source<'a>,
    cluster: &'a ClusterView,
    tenants: &Tenants<'a>,
    fit: &mut Fit<'a>,
    plan: &mut Plan,
) {
    let offenders = match &node.evidence {
        Some(evidence) => evidence.offenders.clone(),
        None if node.verdict.state == State::Probation => Vec::new(),
        None => vec![Offender { uid: episode.subject.clone(), uses: Resources::default() }],
    };
    for Offender { uid, uses } in offenders.into_iter().filter(|one| !one.uid.is_empty()) {
        let Some(&pod) = tenants.on(node).iter().find(|pod| pod.cgroup_uid() == uid) else {
            continue;
        };
        let uses = rounded_up(&uses);
        let placed = movable::check(pod, node, Hardness::Soft, cluster)
            .and_then(|()| {
                hindrance
                    .as_ref()
                    .or(cluster.past.stopped.get(&pod.uid))
                    .cloned()
                    .map_or(Ok(()), Err)
            })
            .and_then(|()| route(fit, pod, &uses, node));
        match placed {
            Ok(route) => {
                fit.settle(pod, route.to);
                let reason = "It stalls its neighbours, and every other node that it might get \
                              has room for what it uses.";
                let step = Step::new(Action::Move, Cause::NoisyPod.into(), reason).on(node);
                plan.add_move(step, pod, &route, Purpose::Offender(uses));
            }
            Err(why) => {
                plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod));
                advise(pod, &uses, node, tenants.on(node), plan);
            }
        }
    }
}

pub(super) fn route<'a>(
    fit: &Fit<'a>,
    pod: &'a Pod,
    uses: &Resources,
    from: &'a Node,
) -> Result<Route<'a>, Refusal> {
    if uses.iter().next().is_none() {
        let reason = "No figure for CPU or memory says what room it needs.";
        return Err(Refusal::new("use-unknown", reason));
    } else if excess(pod, uses).next().is_none() {
        return Err(Refusal::new("within-request", "It uses no more than it requests."));
    }
    let to = fit.find(pod, &from.pool)?;
    for (node, room) in fit.landings(pod) {
        if let Some((resource, _)) =
            uses.iter().find(|&(name, used)| used > spare(node, room, name))
        {
            let reason =
                format!("It might get {}, which lacks the {resource} that it uses.", node.name);
            return Err(Refusal::new("no-room-for-use", reason));
        }
    }
    Ok(Route { to, repels: vec![from] })
}

/// CPU that nobody has requested may still be in use.
fn spare(node: &Node, room: &Resources, resource: &str) -> u64 {
    let busy = node.evidence.as_ref().and_then(|evidence| evidence.cpu_busy_ratio);
    let idle = busy.filter(|_| resource == "cpu");
    let idle = idle.map(|busy| ((1.0 - busy) * node.allocatable.get("cpu") as f64) as u64);
    room.get(resource).min(idle.unwrap_or(u64::MAX))
}

/// So that the plan does not change with every report.
fn rounded_up(uses: &Resources) -> Resources {
    let step = |resource| if resource == "cpu" { 100 } else { 64 * MEBIBYTE };
    uses.iter()
        .map(|(name, used)| (name, used.div_ceil(step(name)).saturating_mul(step(name))))
        .collect()
}

fn excess<'a>(pod: &Pod, uses: &'a Resources) -> impl Iterator<Item = (&'a str, u64)> {
    uses.iter().filter(|&(resource, used)| used > pod.requests.get(resource))
}

/// For an offender that stays: first what each of its victims needs, then a limit on itself.
fn advise(offender: &Pod, uses: &Resources, node: &Node, pods: &[&Arc<Pod>], plan: &mut Plan) {
    let Some((resource, used)) = excess(offender, uses).next() else { return };
    let requested = offender.requests.get(resource);
    let (resource, [used, requested]) = match resource {
        "cpu" => (Resource::Cpu, [used, requested].map(|amount| format!("{amount}m"))),
        _ => (Resource::Memory, [used, requested].map(|amount| format!("{}Mi", amount / MEBIBYTE))),
    };
    for need in node.evidence.iter().flat_map(|evidence| &evidence.cpu_needs) {
        let Some(victim) = pods.iter().find(|pod| pod.cgroup_uid() == need.uid) else { continue };
        let advice = Advice::RaiseVictimRequest(need.millicores as f64 / 1e3);
        let reason = format!("{} waits for CPU. {advice}", victim.full_name());
        let step = Step::new(Action::Advise, "raise-request", reason).on(node).of(victim);
        // Two offenders have the same victims.
        if !plan.steps.contains(&step) {
            plan.steps.push(step);
        }
    }
    let reason = format!(
        "{} uses {used} of {resource} on a request of {requested}. {}",
        offender.full_name(),
        Advice::RestrainUser(resource),
    );
    plan.steps.push(Step::new(Action::Advise, "limit-offender", reason).on(node).of(offender));
}
