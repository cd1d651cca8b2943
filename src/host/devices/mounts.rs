//! The host's mounts, which tell pods' volumes from the node's own disks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use procfs_core::process::MountInfo;

use crate::host::source::Source;

#[derive(Debug)]
pub(super) struct Mount {
    pub device: String,
    pub point: PathBuf,
}

/// Process 1's, since ours are a container's.
const HOSTS_TABLE: &str = "proc/1/mountinfo";
/// For where `SELinux` keeps a container from process 1.
const OWN_TABLE: &str = "proc/self/mountinfo";

pub(super) fn read_table(source: &mut impl Source) -> Option<String> {
    [HOSTS_TABLE, OWN_TABLE].into_iter().find_map(|path| Some(source.read(path)?.into_owned()))
}

/// With no host mounts, process 1 is the agent. Its table has the files that the kubelet binds in
/// from the node's own disk, and no other pod's volume.
pub(super) fn is_of_a_pod(table: &str) -> bool {
    table.contains(" /dev/termination-log ")
}

#[derive(Debug, Default)]
pub(super) struct Mounts {
    /// Those whose block device is known.
    pub traced: Vec<Mount>,
    /// Some drivers bind a device node of their own making, whose name is no disk's.
    pub has_untraced_raw_volume: bool,
}

impl Mounts {
    pub(super) fn parse(text: &str, by_number: &BTreeMap<String, String>) -> Self {
        // Most lines of a full node are overlays and tmpfs, and not worth parsing.
        let lines = text.lines().filter(|line| {
            line.split(' ').nth(2).is_some_and(|number| by_number.contains_key(number))
                || line.contains(" /dev/")
                || line.contains(" devtmpfs ")
        });
        let mut mounts = Self::default();
        for mount in lines.filter_map(|line| MountInfo::from_line(line).ok()) {
            match device_of(&mount, by_number) {
                Some(device) => mounts.traced.push(Mount { device, point: mount.mount_point }),
                None if mount.mount_point.to_string_lossy().contains("/volumeDevices/") => {
                    mounts.has_untraced_raw_volume = true;
                }
                None => {}
            }
        }
        mounts
    }
}

fn device_of(mount: &MountInfo, by_number: &BTreeMap<String, String>) -> Option<String> {
    let named = match &*mount.fs_type {
        // A raw block volume is its device node, bound into the pod.
        "devtmpfs" => mount.root.strip_prefix('/'),
        // Btrfs shows an anonymous number.
        _ => mount.mount_source.as_deref().and_then(|source| source.strip_prefix("/dev/")),
    };
    let known = || by_number.values().find(|name| Some(name.as_str()) == named);
    by_number.get(&mount.majmin).or_else(known).cloned()
}

impl Mount {
    /// The root of the kubelet or of Nomad can be anywhere, so this goes by the part that they add.
    pub(super) fn is_of_a_volume(&self) -> bool {
        let point = self.point.to_string_lossy();
        let of_a_plugin = [
            "/plugins/kubernetes.io/",
            "/kubernetes.io~",
            "/volume-subpaths/",
            "/globalmount",
            "/client/csi/node/",
            "/client/csi/monolith/",
        ];
        let stays_here = ["local-volume", "kubernetes.io~empty-dir", "kubernetes.io~host-path"];
        of_a_plugin.iter().any(|part| point.contains(part))
            && !stays_here.iter().any(|part| point.contains(part))
    }
}

/// The device that holds `path`. None does if it is on a tmpfs or a network file system.
pub(super) fn device_under(
    text: &str,
    by_number: &BTreeMap<String, String>,
    path: &Path,
) -> Option<String> {
    let escaped = PathBuf::from(path.to_string_lossy().replace(' ', r"\040"));
    let mounts = text.lines().filter_map(|line| Some((line.split(' ').nth(4)?, line)));
    // Of several at one point, the last hides the others.
    let (_, line) =
        mounts.filter(|(point, _)| escaped.starts_with(point)).max_by_key(|it| it.0.len())?;
    Some(Mounts::parse(line, by_number).traced.pop()?.device)
}
