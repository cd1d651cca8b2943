//! The disks of a host that is known only by what an exporter said of it.

use std::collections::BTreeSet;

use super::{
    discovery::leaf,
    mounts::Mount,
    names::{is_virtual, sys_block, whole_disk},
    stack::Stack,
    uses::Use,
};
use crate::{config::DiskSettings, detect::Disk, host::recording::Files};

/// `disks` has names and models, and `mounts` devices and mount points. `None` is not a leaf.
pub(crate) fn described_disks(
    disks: &[(&str, Option<&str>)],
    mounts: &[(String, String)],
    settings: &DiskSettings,
) -> Vec<Option<Disk>> {
    let mut files = Files::default();
    for (name, model) in disks {
        // udev writes a model with underscores for its spaces.
        let spaced = |it: &str| {
            if it.starts_with("nvme_card") { it.to_owned() } else { it.replace('_', " ") }
        };
        files.set(&format!("{}/device/model", sys_block(name)), model.map(spaced));
    }
    let names: BTreeSet<_> = disks.iter().map(|(name, _)| *name).collect();
    let stack = Stack::read(&mut files, &names);
    let holder = |device: &str| {
        let disk =
            whole_disk(device).and_then(|whole| names.get(whole)).or_else(|| names.get(device));
        disk.copied().filter(|name| !is_virtual(name))
    };
    let mounts = mounts.iter().filter(|(device, _)| !device.starts_with("loop"));
    let mounts: Vec<_> = mounts
        .map(|(device, point)| Mount { device: device.clone(), point: point.into() })
        .collect();
    // Exporters are commonly told to leave out the kubelet's mounts. So where each mount is traced
    // to its disk, a disk with none is a pod's.
    let sees_all = mounts.iter().any(|it| it.point.as_os_str() == "/")
        && mounts.iter().all(|it| holder(&it.device).is_some());
    let described = |&(name, _): &(&str, _)| {
        let mut own = mounts.iter().filter(|it| holder(&it.device) == Some(name)).peekable();
        let used = if !sees_all && own.peek().is_none() {
            Use::Unknown
        } else if own.all(Mount::is_of_a_volume) {
            Use::AsVolume
        } else {
            Use::ByTheNode
        };
        leaf(&mut files, name, &stack, used, settings)
    };
    disks.iter().map(described).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DiskRole::{self, LocalSsd, System, Volume};

    fn roles(mounts: &[(&str, &str)]) -> Vec<Option<DiskRole>> {
        let disks = [
            ("nvme0n1", None),
            ("nvme1n1", None),
            ("nvme2n1", Some("Amazon_EC2_NVMe_Instance_Storage")),
            ("dm-0", None),
        ];
        let mounts: Vec<_> =
            mounts.iter().map(|&(device, point)| (device.into(), point.into())).collect();
        let disks = described_disks(&disks, &mounts, &DiskSettings::default());
        disks.into_iter().map(|disk| Some(disk?.role)).collect()
    }

    #[test]
    fn a_disk_with_no_mount_is_a_volume_only_where_every_mount_is_traced() {
        assert_eq!(
            roles(&[("nvme0n1p1", "/")]),
            [Some(System), Some(Volume), Some(LocalSsd), None]
        );
        for mounts in [&[][..], &[("root", "/")], &[("nvme0n1p1", "/"), ("mapper/data", "/data")]] {
            assert_eq!(roles(mounts)[..2], [Some(System); 2], "{mounts:?}");
        }
        let of_a_pod = ("nvme1n1", "/var/lib/kubelet/plugins/kubernetes.io/csi/x/globalmount");
        assert_eq!(roles(&[("root", "/"), of_a_pod])[..2], [Some(System), Some(Volume)]);
    }
}
