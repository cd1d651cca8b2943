//! Reading what pods refer to. `None` leaves an object out, and its pods unevaluated.

use k8s_openapi::api::{
    core::v1 as k8s,
    storage::v1::{CSINode, CSINodeDriver},
};
use kube::ResourceExt;

use super::selector;
use crate::{
    model::marks::MOVE_ANNOTATION,
    rebalance::view::{
        AttachLimits, Labels, MoveMark, Namespace, Requirement, Volume, VolumeClaim,
    },
};

pub(crate) fn move_mark(object: &impl ResourceExt) -> MoveMark {
    MoveMark::of(object.annotations().get(MOVE_ANNOTATION))
}

pub(crate) fn namespace(namespace: &k8s::Namespace) -> Namespace {
    // The API server adds this label, which a manifest may lack.
    let name = namespace.name_any();
    let labels = Labels::from(namespace.labels()).with([("kubernetes.io/metadata.name", &*name)]);
    Namespace { labels, move_mark: move_mark(namespace) }
}

pub(crate) fn claim(claim: &k8s::PersistentVolumeClaim) -> Option<VolumeClaim> {
    // The scheduler binds no pod to a claim that is being deleted.
    if claim.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let spec = claim.spec.as_ref()?;
    let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
    if phase.is_some_and(|phase| phase != "Bound") {
        return None;
    }
    Some(VolumeClaim {
        volume: spec.volume_name.clone()?,
        single_node: !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many")),
    })
}

pub(crate) fn volume(volume: &k8s::PersistentVolume) -> Option<Volume> {
    let spec = volume.spec.as_ref()?;
    let affinity = match spec.node_affinity.as_ref().and_then(|stated| stated.required.as_ref()) {
        Some(required) => Some(selector::of_nodes(required)?),
        None => None,
    };
    let zones = volume.labels().iter().filter(|(key, _)| Volume::ZONE_LABELS.contains(&&***key));
    // A volume that several zones can reach names them all.
    let any_of = |names: &str| Requirement::In(names.split("__").map(str::to_owned).collect());
    // Volumes from before CSI are attached by the driver that replaced their plugin.
    let migrated = [
        (spec.aws_elastic_block_store.is_some(), "ebs.csi.aws.com"),
        (spec.gce_persistent_disk.is_some(), "pd.csi.storage.gke.io"),
        (spec.azure_disk.is_some(), "disk.csi.azure.com"),
    ];
    let migrated = migrated.into_iter().find_map(|(is, driver)| is.then_some(driver));
    Some(Volume {
        local: spec.local.is_some() || spec.host_path.is_some(),
        affinity,
        zones: zones.map(|(key, names)| (key.clone(), any_of(names))).collect(),
        driver: spec.csi.as_ref().map(|csi| &*csi.driver).or(migrated).map(str::to_owned),
    })
}

pub(crate) fn attach_limits(node: &CSINode) -> Option<AttachLimits> {
    let limit = |driver: &CSINodeDriver| driver.allocatable.as_ref()?.count?.try_into().ok();
    let limits = node.spec.drivers.iter().map(|driver| (driver.name.clone(), limit(driver)));
    Some(limits.collect::<AttachLimits>()).filter(|limits| !limits.is_empty())
}
