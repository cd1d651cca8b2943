//! Persistent volumes: where they can be attached, and how many.

use std::collections::BTreeMap;

use super::{node_info::NodeInfo, snapshot::Snapshot};
use crate::{
    model::{Code, Refusal},
    rebalance::view::{Catalogue, Node, NodeAffinity, Pod, Requirement, Volume},
};

/// A pod's volumes by name, and those of their CSI drivers that its own node is known to have.
pub(super) struct Volumes<'a>(BTreeMap<&'a str, &'a Volume>, Vec<&'a str>);

impl<'a> Volumes<'a> {
    pub(super) fn of(pod: &'a Pod, snapshot: &Snapshot<'a>) -> Result<Self, Refusal> {
        let home = pod.node.as_deref().and_then(|node| snapshot.host(node));
        let others = home.into_iter().flat_map(|home| snapshot.on(home)).map(|other| other.pod);
        if let Some(name) = shared_claim(pod, others, snapshot.catalogue) {
            let reason = format!("Its claim {name} attaches to one node, and another pod uses it.");
            return Err(Refusal::new(Code::SharedVolume, reason));
        }
        let all: BTreeMap<_, _> = volumes(pod, snapshot.catalogue).collect();
        let is_at_home = |driver: &&str| {
            home.is_some_and(|it| snapshot.catalogue.has_driver(&it.node.name, driver))
        };
        let drivers =
            all.values().filter_map(|it| it.driver.as_deref()).filter(is_at_home).collect();
        Ok(Self(all, drivers))
    }

    pub(super) fn needed_drivers(&self) -> impl Iterator<Item = &'a str> {
        self.1.iter().copied()
    }

    pub(super) fn reach(&self, node: &Node) -> bool {
        self.0.values().all(|volume| {
            volume.affinity.as_ref().is_none_or(|affinity| affinity.admits(node))
                && is_in_zone(volume, node)
        })
    }

    pub(super) fn affinities(&self) -> impl Iterator<Item = &'a NodeAffinity> {
        self.0.values().filter_map(|volume| volume.affinity.as_ref())
    }

    pub(super) fn zones(&self) -> impl Iterator<Item = (String, Requirement)> {
        let zones = self.0.values().flat_map(|volume| &volume.zones);
        zones.map(|(key, test)| (current_name(key).to_owned(), test.clone()))
    }

    pub(super) fn can_attach(&self, snapshot: &Snapshot<'a>, host: &NodeInfo) -> bool {
        let limits = snapshot.catalogue.attach_limits.get(&host.node.name);
        let Some(limits) = limits else { return true };
        if self.0.is_empty() {
            return true;
        }
        let mut all = self.0.clone();
        all.extend(snapshot.on(host).flat_map(|other| volumes(other.pod, snapshot.catalogue)));
        // A claim that cannot be followed to its volume may be of any driver.
        let claims = snapshot.on(host).flat_map(|other| &other.pod.rules.claims);
        let unknown = claims.filter(|claim| snapshot.catalogue.volume_of(claim).is_none()).count();
        self.0.values().filter_map(|volume| volume.driver.as_ref()).all(|driver| {
            let attached = all.values().filter(|volume| volume.driver.as_ref() == Some(driver));
            limits
                .get(driver)
                .copied()
                .flatten()
                .is_none_or(|limit| attached.count() + unknown <= limit)
        })
    }
}

pub(super) fn volumes_reach(pod: &Pod, node: &Node, catalogue: &Catalogue) -> bool {
    Volumes(volumes(pod, catalogue).collect(), Vec::new()).reach(node)
}

/// The scheduler would bind the replacement, which would then wait for the volume.
fn shared_claim<'a, 'b>(
    pod: &'a Pod,
    on_its_node: impl Iterator<Item = &'b Pod>,
    catalogue: &Catalogue,
) -> Option<&'a String> {
    let others = on_its_node.filter(|other| !std::ptr::eq(*other, pod) && !other.terminating);
    let mut theirs =
        others.take_while(|_| !pod.rules.claims.is_empty()).flat_map(|it| &it.rules.claims);
    theirs.find_map(|name| {
        let is_single = catalogue.claims.get(name).is_some_and(|claim| claim.single_node);
        pod.rules.claims.iter().find(|own| is_single && *own == name)
    })
}

fn volumes<'a>(
    pod: &'a Pod,
    catalogue: &'a Catalogue,
) -> impl Iterator<Item = (&'a str, &'a Volume)> {
    pod.rules.claims.iter().filter_map(|claim| catalogue.volume_of(claim))
}

/// A node with no zone or region passes, and an old label on a volume also matches the new one.
fn is_in_zone(volume: &Volume, node: &Node) -> bool {
    let value = |key: &str| node.labels.get(key).or_else(|| node.labels.get(current_name(key)));
    volume.zones.iter().all(|(key, test)| test.passes(value(key)))
        || !Volume::ZONE_LABELS.iter().any(|key| node.labels.contains_key(key))
}

fn current_name(zone_label: &str) -> &str {
    let names = Volume::ZONE_LABELS.chunks(2).find(|names| names.contains(&zone_label));
    names.map_or(zone_label, |names| names[0])
}
