//! The most that a pod needs at any point of its life, as the scheduler reckons it.

use anyhow::Result;
use k8s_openapi::api::core::v1 as k8s;

use crate::{cluster::objects::quantity::resources, rebalance::Resources};

pub(crate) fn effective(spec: &k8s::PodSpec, status: Option<&k8s::PodStatus>) -> Result<Resources> {
    let mut running = Resources::default();
    let mut peak = Resources::default();
    for container in spec.init_containers.iter().flatten() {
        let mut with_sidecars = of_container(container, status)?;
        with_sidecars.add(&running);
        peak.raise_to(&with_sidecars);
        if is_sidecar(container) {
            running = with_sidecars;
        }
    }
    for container in &spec.containers {
        running.add(&of_container(container, status)?);
    }
    peak.raise_to(&running);
    let pod_level = requested(spec.resources.as_ref())?;
    pod_level.iter().for_each(|(name, amount)| peak.set(name, amount));
    peak.add(&resources(spec.overhead.as_ref())?);
    peak.set("pods", 1);
    Ok(peak)
}

fn of_container(container: &k8s::Container, status: Option<&k8s::PodStatus>) -> Result<Resources> {
    let stated = container.resources.as_ref();
    // A missing request is the limit.
    let mut amounts = resources(stated.and_then(|stated| stated.limits.as_ref()))?;
    requested(stated)?.iter().for_each(|(name, amount)| amounts.set(name, amount));
    // During a resize it holds the larger of what it has and what it asks for.
    let lists = status.iter().flat_map(|s| [&s.container_statuses, &s.init_container_statuses]);
    for given in lists.flatten().flatten().filter(|given| given.name == container.name) {
        amounts.raise_to(&resources(given.allocated_resources.as_ref())?);
        amounts.raise_to(&requested(given.resources.as_ref())?);
    }
    Ok(amounts)
}

fn requested(stated: Option<&k8s::ResourceRequirements>) -> Result<Resources> {
    resources(stated.and_then(|stated| stated.requests.as_ref()))
}

pub(crate) fn is_sidecar(init_container: &k8s::Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}
