//! What changing a pool's machine type would mean, and in what order to empty it.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::Display;

use crate::{
    config::{Policy, Shape},
    model::Code,
    rebalance::{
        Inputs,
        eligibility::{availability::Availability, movable},
        move_history::MoveHistory,
        problem::{ProblemKind, migration},
        quarantine::Budget,
        scheduling::{Daemons, Template},
        view::{ClusterIndex, ClusterView, Node, Owner, Pod, Resources, Taint},
    },
};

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
    pub shapes: Vec<ShapeReport>,
    /// Manifests whose pods could not be scheduled to the pool as it is, whatever its size.
    pub not_for_this_pool: Vec<String>,
    pub waves: Vec<Wave>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ShapeReport {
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
    /// Of a running pod, such as `Deployment shop/web`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    pub is_running: bool,
    pub code: MisfitCode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub requests: Resources,
    /// Leaving out any one of these DaemonSets would let it fit.
    pub fits_without: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum MisfitCode {
    AboveAllocatable,
    NeedsLocalSsd,
    LabelsOrTaints,
    VolumeOutOfReach,
    DaemonSets,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Wave {
    pub nodes: Vec<String>,
    pub moves: usize,
    /// Pods that end by themselves.
    pub finishing: usize,
    pub staying: Vec<BlockedPod>,
}

#[derive(Debug, Serialize)]
pub(crate) struct BlockedPod {
    pub pod: String,
    pub code: Code,
    pub reason: String,
}

pub(crate) fn compare(
    cluster: &ClusterView,
    policy: &Policy,
    request: &Request,
) -> Result<Migration, String> {
    // As it will be once the pool is cordoned.
    let cluster = &mut cluster.clone();
    cluster.nodes.iter_mut().for_each(|node| node.cordoned |= node.pool == request.pool);
    let (pools, index) = (cluster.pools(), &ClusterIndex::of(cluster));
    let unknown = |name: &str| {
        let known: Vec<_> = pools.keys().copied().collect();
        format!("the cluster has no pool {name:?}; it has {}", known.join(", "))
    };
    let nodes = pools.get(request.pool).ok_or_else(|| unknown(request.pool))?;
    let running = nodes.iter().flat_map(|node| index.pods_on(node)).map(|pod| &***pod);
    let running: Vec<_> =
        running.filter(|it| !it.is_leaving() && !it.belongs_to_its_node()).collect();
    let (daemon_sets, others): (Vec<_>, Vec<_>) =
        request.manifests.iter().partition(|it| matches!(it.pod.owner, Owner::DaemonSet(_)));
    let (manifests, foreign): (Vec<&Manifest>, Vec<_>) =
        others.iter().partition(|it| nodes.iter().any(|node| is_meant_for(&it.pod, node)));
    let daemons = Daemons::of(cluster, &daemon_sets.iter().map(|it| &it.pod).collect::<Vec<_>>());

    let of_pool = |name: &str| {
        let members = pools.get(name).map_or(&[][..], Vec::as_slice);
        Template::of_pool(name, members, policy, nodes[0], &daemons)
    };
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
    let budget = Budget::of(nodes, policy.of_pool(request.pool)).slots;
    let inputs = Inputs { cluster: index, policy, history: &MoveHistory::default() };
    Ok(Migration {
        pool: request.pool.to_owned(),
        shapes: shapes
            .map(|(name, template)| report(name, template, &running, &manifests, cluster))
            .collect(),
        not_for_this_pool: foreign.iter().map(|it| it.pod.full_name()).collect(),
        waves: waves(inputs, nodes, request.wave_size.unwrap_or(budget)),
    })
}

/// Whether a pod that is not running could be scheduled to `node`, given room.
fn is_meant_for(pod: &Pod, node: &Node) -> bool {
    let is_lasting = |taint: &&Taint| !taint.key.starts_with("node.kubernetes.io/");
    pod.selects(node) && pod.passes(node.foreign_taints.iter().filter(is_lasting))
}

fn report(
    name: String,
    template: Template,
    running: &[&Pod],
    manifests: &[&Manifest],
    cluster: &ClusterView,
) -> ShapeReport {
    let mut fitting: Vec<_> = running.iter().copied().filter(|pod| template.takes(pod)).collect();
    let nodes_needed = template.nodes_for(fitting.clone());
    for manifest in manifests.iter().filter(|it| template.takes(&it.pod)) {
        fitting.extend(std::iter::repeat_n(&manifest.pod, manifest.replicas));
    }
    let all = running
        .iter()
        .map(|pod| (*pod, None))
        .chain(manifests.iter().map(|it| (&it.pod, Some(&it.kind))));
    ShapeReport {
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
        (MisfitCode::AboveAllocatable, Some(resource))
    } else if template.lacks_an_ssd_for(pod) {
        (MisfitCode::NeedsLocalSsd, None)
    } else if !template.admits(pod) {
        (MisfitCode::LabelsOrTaints, None)
    } else if !template.reaches_volumes_of(pod, &cluster.catalogue) {
        (MisfitCode::VolumeOutOfReach, None)
    } else {
        (MisfitCode::DaemonSets, Some(pod.requests.beyond(&room)?))
    };
    let cures = template.daemons.keys().filter(|name| {
        let mut lighter = template.clone();
        lighter.daemons.remove(*name);
        code == MisfitCode::DaemonSets && lighter.takes(pod)
    });
    Some(Misfit {
        name: pod.full_name(),
        kind: kind.map_or("Pod", String::as_str).to_owned(),
        workload: pod.workload().map(|workload| workload.owner.to_string()),
        is_running: kind.is_none(),
        code,
        resource: resource.map(str::to_owned),
        requests: (*pod.requests).clone(),
        fits_without: cures.cloned().collect(),
    })
}

/// Nodes that can be given up soonest come first.
fn waves<'a>(inputs: Inputs<'a>, nodes: &[&'a Node], size: usize) -> Vec<Wave> {
    let check = |pod: &'a Pod, node: &'a Node| {
        migration::check_unfinished(pod)?;
        movable::check(pod, node, &ProblemKind::Migration, inputs)?;
        Availability::of(pod, node, &ProblemKind::Migration, inputs).map_or(Ok(()), |it| it.check())
    };
    let alone = |node: &&'a Node| {
        let mut wave = Wave { nodes: vec![node.name.clone()], ..Wave::default() };
        for pod in inputs.cluster.pods_on(node).iter().filter(|pod| !pod.belongs_to_its_node()) {
            match check(pod, node) {
                Ok(()) => wave.moves += 1,
                Err(why) if why.code == Code::Finishing => wave.finishing += 1,
                Err(why) => wave.staying.push(BlockedPod {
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
