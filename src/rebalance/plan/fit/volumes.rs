//! Persistent volumes: where they can be attached, and how many.

use std::collections::BTreeMap;

use super::census::{Census, Host, Resident};
use crate::rebalance::{
    plan::Refusal,
    view::{Catalogue, Node, Pod, Volume},
};

/// A pod's volumes, by name.
pub(super) struct Volumes<'a>(BTreeMap<&'a str, &'a Volume>);

impl<'a> Volumes<'a> {
    pub(super) fn of(pod: &'a Pod, census: &Census<'a>) -> Result<Self, Refusal> {
        let home = pod.node.as_deref().and_then(|node| census.host(node));
        let others = || home.into_iter().flat_map(|home| census.on(home));
        for name in &pod.rules.claims {
            let uses_it = |other: Resident| {
                !other.is(pod) && !other.pod.terminating && other.pod.rules.claims.contains(name)
            };
            // The scheduler would bind the replacement, which would then wait for the volume.
            let claim = census.catalogue.claims.get(name);
            if claim.is_some_and(|claim| claim.single_node) && others().any(uses_it) {
                let reason =
                    format!("Its claim {name} attaches to one node, and another pod uses it.");
                return Err(Refusal::new("shared-volume", reason));
            }
        }
        Ok(Self(volumes(pod, census.catalogue).collect()))
    }

    pub(super) fn reach(&self, node: &Node) -> bool {
        self.0.values().all(|volume| {
            volume.affinity.as_ref().is_none_or(|affinity| affinity.admits(node))
                && is_in_zone(volume, node)
        })
    }

    pub(super) fn can_attach(&self, census: &Census<'a>, host: &Host) -> bool {
        let limits = census.catalogue.attach_limits.get(&host.node.name);
        let Some(limits) = limits.filter(|_| !self.0.is_empty()) else { return true };
        let mut all = self.0.clone();
        all.extend(census.on(host).flat_map(|other| volumes(other.pod, census.catalogue)));
        self.0.values().filter_map(|volume| volume.driver.as_ref()).all(|driver| {
            let attached = all.values().filter(|volume| volume.driver.as_ref() == Some(driver));
            limits.get(driver).is_none_or(|limit| attached.count() <= *limit)
        })
    }
}

fn volumes<'a>(
    pod: &'a Pod,
    catalogue: &'a Catalogue,
) -> impl Iterator<Item = (&'a str, &'a Volume)> {
    pod.rules.claims.iter().filter_map(|claim| catalogue.volume_of(claim))
}

/// A node with no zone or region passes, and an old label on a volume also matches the new one.
fn is_in_zone(volume: &Volume, node: &Node) -> bool {
    let value = |key: &str| {
        let current = Volume::ZONE_LABELS.chunks(2).find(|names| names.contains(&key));
        node.labels.get(key).or_else(|| node.labels.get(current?[0]))
    };
    volume.zones.iter().all(|(key, test)| test.passes(value(key)))
        || !Volume::ZONE_LABELS.iter().any(|key| node.labels.contains_key(*key))
}
