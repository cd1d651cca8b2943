//! What the mounts say each disk is for.

use std::collections::BTreeMap;

use super::{
    mounts::{Mount, Mounts},
    names::{has_driver, sys_block},
    stack::Stack,
};
use crate::host::source::Source;

/// Declared strongest first: one mount of the node's own makes the whole disk the node's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    ByTheNode,
    /// It is under LVM, from which a CSI driver cuts pods' volumes. Those cannot leave the node.
    CarvedIntoVolumes,
    AsVolume,
    /// It has no mount, while a pod has a raw block volume whose disk the mounts do not name.
    PerhapsRawVolume,
    Unmounted,
    /// The mounts name no disk for the root.
    Unknown,
    /// The host's mounts cannot be seen, so it may be a pod's volume.
    Hidden,
}

#[derive(Debug)]
pub(super) struct Uses<'a> {
    mounted: BTreeMap<&'a str, Use>,
    otherwise: Use,
}

impl<'a> Uses<'a> {
    pub(super) fn of(
        source: &mut impl Source,
        stack: &'a Stack,
        mounts: &'a Mounts,
        are_the_hosts: bool,
    ) -> Self {
        let mut mounted = BTreeMap::new();
        for mount in &mounts.traced {
            let used = use_of(source, stack, mount);
            for name in stack.down_from(&mount.device) {
                let strongest = mounted.entry(name).or_insert(used);
                *strongest = used.min(*strongest);
            }
        }
        if !are_the_hosts {
            mounted.extend(stack.boot_disk().map(|name| (name, Use::ByTheNode)));
            return Self { mounted, otherwise: Use::Hidden };
        }
        // On ZFS no mount names a disk, so the root's own disk would look unmounted.
        let knows_root = mounts.traced.iter().any(|mount| mount.point.as_os_str() == "/");
        let otherwise = match (knows_root, mounts.has_untraced_raw_volume) {
            (true, true) => Use::PerhapsRawVolume,
            (true, false) => Use::Unmounted,
            (false, _) => Use::Unknown,
        };
        Self { mounted, otherwise }
    }

    pub(super) fn of_disk(&self, name: &str) -> Use {
        self.mounted.get(name).copied().unwrap_or(self.otherwise)
    }
}

fn use_of(source: &mut impl Source, stack: &Stack, mount: &Mount) -> Use {
    let is_logical_volume = |name: &str| {
        let uuid = format!("{}/dm/uuid", sys_block(name));
        has_driver(name, &["dm-"])
            && source.attribute(&uuid).is_some_and(|it| it.starts_with("LVM-"))
    };
    if !mount.is_of_a_volume() {
        Use::ByTheNode
    } else if stack.down_from(&mount.device).into_iter().any(is_logical_volume) {
        Use::CarvedIntoVolumes
    } else {
        Use::AsVolume
    }
}
