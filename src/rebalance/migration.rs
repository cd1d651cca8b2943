//! What changing a pool's machine type would mean, and in what order to empty it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    ClusterView, Resources,
    plan::{Slots, daemons::Daemons, drain, template::Template},
    view::{Node, Owner, Pod},
};
use crate::config::{Config, Shape};

/// Work that is not running now.
pub(crate) struct Manifest {
    pub kind: String,
    pub pod: Pod,
    pub replicas: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Shape(Shape),
    Pool(String),
}

pub(crate) struct Request<'a> {
    pub pool: &'a str,
    pub targets: &'a [Target],
    pub manifests: &'a [Manifest],
    /// DaemonSets to leave off the new nodes, by name or `namespace/name`.
    pub without: &'a [String],
    /// `None` for the pool's quarantine budget.
    pub wave_size: Option<usize>,
}

/// CPU is in millicores, and memory in bytes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Migration {
    pub pool: String,
    /// The pool as it is, and then each target.
    pub shapes: Vec<Outlook>,
    /// Manifests whose pods could not be scheduled to the pool as it is, whatever its size.
    pub not_for_this_pool: Vec<String>,
    pub waves: Vec<Wave>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outlook {
    pub name: String,
    pub capacity: Resources,
    /// `None` for some, of a number that is not known.
    pub local_ssds: Option<usize>,
    pub allocatable: Resources,
    pub allocatable_is_estimated: bool,
    pub daemon_sets: BTreeMap<String, Resources>,
    pub room: Resources,
    /// For the running pods that fit.
    pub nodes_needed: usize,
    /// With every manifest that fits running as well.
    pub nodes_needed_with_manifests: usize,
    pub misfits: Vec<Misfit>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Misfit {
    /// `namespace/name`, of a pod or of a manifest.
    pub name: String,
    pub kind: String,
    pub is_running: bool,
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub requests: Resources,
    /// Leaving out any one of these DaemonSets would let it fit.
    pub fits_without: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Wave {
    pub nodes: Vec<String>,
    pub moves: usize,
    /// Pods that end by themselves.
    pub finishing: usize,
    pub staying: Vec<Stayer>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Stayer {
    pub pod: String,
    pub code: String,
    pub reason: String,
}

pub(crate) fn compare(
    cluster: &ClusterView,
    config: &Config,
    request: &Request,
) -> Result<Migration, String> {
    let (pools, tenants) = (cluster.pools(), drain::tenants(cluster));
    let unknown = |name: &str| {
        let known: Vec<_> = pools.keys().copied().collect();
        format!("the cluster has no pool {name:?}; it has {}", known.join(", "))
    };
    let nodes = pools.get(request.pool).ok_or_else(|| unknown(request.pool))?;
    let running = nodes.iter().filter_map(|node| tenants.get(&*node.name)).flatten();
    let running: Vec<&Pod> = running.map(|pod| &***pod).filter(|pod| !pod.is_leaving()).collect();
    let (daemon_sets, others): (Vec<_>, Vec<_>) =
        request.manifests.iter().partition(|it| matches!(it.pod.owner, Owner::DaemonSet(_)));
    let (manifests, foreign): (Vec<&Manifest>, Vec<_>) =
        others.iter().partition(|it| nodes.iter().any(|node| drain::is_meant_for(&it.pod, node)));
    let daemons = Daemons::of(cluster, &daemon_sets.iter().map(|it| &it.pod).collect::<Vec<_>>());

    let of_pool = |name: &str| Template::of_pool(name, cluster, config, nodes[0], &daemons);
    let present = of_pool(request.pool).ok_or_else(|| unknown(request.pool))?;
    let mut targets = Vec::new();
    for target in request.targets {
        targets.push(match target {
            Target::Shape(shape) => (shape.to_string(), present.reshaped(*shape, &daemons)),
            Target::Pool(name) if name == request.pool => {
                return Err(format!("{name} is the pool to be emptied"));
            }
            Target::Pool(name) => (name.clone(), of_pool(name).ok_or_else(|| unknown(name))?),
        });
    }
    for dropped in request.without {
        let is_it = |name: &String| name == dropped || name.ends_with(&format!("/{dropped}"));
        if !targets.iter().any(|(_, template)| template.daemons.keys().any(is_it)) {
            return Err(format!("no DaemonSet {dropped:?} would run on the new nodes"));
        }
        targets
            .iter_mut()
            .for_each(|(_, template)| template.daemons.retain(|name, _| !is_it(name)));
    }
    let shapes = [(request.pool.to_owned(), present)].into_iter().chain(targets);
    let budget = Slots::of(nodes, config.quarantine).budget;
    Ok(Migration {
        pool: request.pool.to_owned(),
        shapes: shapes
            .map(|(name, template)| outlook(name, template, &running, &manifests, cluster))
            .collect(),
        not_for_this_pool: foreign.iter().map(|it| it.pod.full_name()).collect(),
        waves: waves(cluster, nodes, request.wave_size.unwrap_or(budget)),
    })
}

fn outlook(
    name: String,
    template: Template,
    running: &[&Pod],
    manifests: &[&Manifest],
    cluster: &ClusterView,
) -> Outlook {
    let mut fitting: Vec<_> = running.iter().copied().filter(|pod| template.takes(pod)).collect();
    let nodes_needed = template.nodes_for(fitting.clone());
    for manifest in manifests.iter().filter(|it| template.takes(&it.pod)) {
        fitting.extend(std::iter::repeat_n(&manifest.pod, manifest.replicas));
    }
    let all = running
        .iter()
        .map(|pod| (*pod, None))
        .chain(manifests.iter().map(|it| (&it.pod, Some(&it.kind))));
    Outlook {
        name,
        nodes_needed,
        nodes_needed_with_manifests: template.nodes_for(fitting),
        misfits: all.filter_map(|(pod, kind)| misfit(&template, pod, kind, cluster)).collect(),
        room: template.room(),
        capacity: template.node().capacity.clone(),
        local_ssds: template.local_ssds,
        allocatable: template.node().allocatable.clone(),
        allocatable_is_estimated: template.is_estimated,
        daemon_sets: template.daemons,
    }
}

/// `kind` is that of its manifest.
fn misfit(
    template: &Template,
    pod: &Pod,
    kind: Option<&String>,
    cluster: &ClusterView,
) -> Option<Misfit> {
    let room = template.room();
    let (code, resource) = if let Some(resource) = pod.requests.beyond(&template.node().allocatable)
    {
        ("above-allocatable", Some(resource))
    } else if template.lacks_an_ssd_for(pod) {
        ("needs-local-ssd", None)
    } else if !template.admits(pod) {
        ("labels-or-taints", None)
    } else if !template.reaches_volumes_of(pod, &cluster.catalogue) {
        ("volume-out-of-reach", None)
    } else {
        ("daemon-sets", Some(pod.requests.beyond(&room)?))
    };
    let cures = template.daemons.keys().filter(|name| {
        let mut lighter = template.clone();
        lighter.daemons.remove(*name);
        code == "daemon-sets" && lighter.takes(pod)
    });
    Some(Misfit {
        name: pod.full_name(),
        kind: kind.map_or("Pod", String::as_str).to_owned(),
        is_running: kind.is_none(),
        code,
        resource: resource.map(str::to_owned),
        requests: (*pod.requests).clone(),
        fits_without: cures.cloned().collect(),
    })
}

/// Nodes that can be given up soonest come first.
fn waves(cluster: &ClusterView, nodes: &[&Node], size: usize) -> Vec<Wave> {
    let tenants = drain::tenants(cluster);
    let alone = |node: &&Node| {
        let mut wave = Wave { nodes: vec![node.name.clone()], ..Wave::default() };
        for pod in tenants.get(&*node.name).into_iter().flatten() {
            match drain::check(pod, cluster) {
                Ok(()) => wave.moves += 1,
                Err(why) if why.code == drain::FINISHING => wave.finishing += 1,
                Err(why) => wave.staying.push(Stayer {
                    pod: pod.full_name(),
                    code: why.code,
                    reason: why.reason,
                }),
            }
        }
        wave
    };
    let mut singles: Vec<_> = nodes.iter().map(alone).collect();
    singles.sort_by_key(|wave| (wave.staying.len(), wave.finishing, wave.moves));
    let join = |singles: &mut [Wave]| Wave {
        moves: singles.iter().map(|it| it.moves).sum(),
        finishing: singles.iter().map(|it| it.finishing).sum(),
        nodes: singles.iter_mut().flat_map(|it| it.nodes.drain(..)).collect(),
        staying: singles.iter_mut().flat_map(|it| it.staying.drain(..)).collect(),
    };
    singles.chunks_mut(size).map(join).collect()
}
