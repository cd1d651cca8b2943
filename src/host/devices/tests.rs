//! Synthetic sysfs trees and mount tables.

use std::collections::BTreeSet;

use super::{discovery::Device, *};
use crate::{config::Config, host::recording::Files};

/// The devices are numbered `8:0`, `8:1` and so on.
fn discovered(names: &str, files: &[(&str, &str)], config: &str) -> Devices {
    let listed: Vec<_> =
        (0..).zip(names.split(' ')).map(|(minor, name)| (format!("8:{minor}"), name)).collect();
    // Unless a test has its own, the host's table is seen, and names no disk.
    let has_a_table = files.iter().any(|(path, _)| path.ends_with("mountinfo"));
    let table = (!has_a_table).then_some(("proc/1/mountinfo", ""));
    discover(
        &mut Files::of(&[files, table.as_slice()].concat()),
        &listed,
        &BTreeSet::new(),
        &Devices::default(),
        &Config::parse(config).unwrap().disks,
    )
}

fn found(names: &str, files: &[(&str, &str)], config: &str) -> String {
    let describe = |device: &Device| format!("{}:{}", device.disk.name, device.disk.role);
    discovered(names, files, config).leaves.iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn mountinfo(mounts: &[(&str, &str, &str, &str)]) -> String {
    let line = |(number, root, point, fs): &(&str, &str, &str, &str)| {
        format!("1 1 {number} {root} {point} rw - {fs} rw\n")
    };
    mounts.iter().map(line).collect::<Vec<_>>().concat()
}

#[test]
fn names_alone_tell_leaves_from_partitions_and_layers() {
    let names =
        "loop0 sda sda1 sdaa sdp sdp1 xvda1 nvme0n1 nvme0n1p1 nvme0n10 md127 dm-0 zram0 sr0";
    let leaves = "nvme0n1 nvme0n10 sda sdaa sdp xvda1".replace(' ', ":system ") + ":system";
    assert_eq!(found(names, &[], ""), leaves);
}

#[test]
fn a_multipath_namespace_is_counted_once() {
    let files = [("sys/block/nvme0n1/device/model", "Amazon EC2 NVMe Instance Storage    \n")];
    assert_eq!(found("nvme0c0n1 nvme0n1 nvme0n1p1", &files, ""), "nvme0c0n1:local-ssd");
    let devices = discovered("nvme0c0n1 nvme0n1", &files, "");
    assert_eq!(devices.accounts["8:1"].as_ref(), Some(&devices.leaves[0].disk.account));
}

#[test]
fn a_layer_of_an_unknown_kind_and_an_empty_device_are_left_out() {
    let files = [("sys/block/cache0/slaves/sda/size", "8"), ("sys/block/nbd1/size", "0\n")];
    assert_eq!(found("cache0 sda nbd0 nbd1", &files, ""), "nbd0:volume sda:system");
}

#[test]
fn overrides_opt_devices_in_and_out_by_name_or_model() {
    let config = "disks: {overrides: [{device: /dev/loop3, role: system}, \
        {device: 'Samsung*', role: local-ssd}, {device: sdc, role: ignore}, \
        {device: 'sd*', role: volume}]}";
    let files = [("sys/block/sda/device/model", "Samsung SSD 870\n")];
    let found = found("loop2 loop3 sda sdb sdb1 sdc", &files, config);
    assert_eq!(found, "loop3:system sda:local-ssd sdb:volume");
}

#[test]
fn each_clouds_local_ssd_is_told_from_its_network_disk() {
    for (local, network) in [
        ("nvme_card", "nvme_card-pd"),
        ("nvme_card12", "nvme_card-pd"),
        ("EphemeralDisk   ", "PersistentDisk  "),
        ("Amazon EC2 NVMe Instance Storage", "Amazon Elastic Block Store"),
        ("Microsoft NVMe Direct Disk v2", "MSFT NVMe Accelerator v1.0"),
    ] {
        let files =
            [("sys/block/sda/device/model", network), ("sys/block/sdb/device/model", local)];
        assert_eq!(found("sda sdb", &files, ""), "sda:system sdb:local-ssd", "{local}");
    }
}

#[test]
fn azures_scsi_temporary_disk_is_told_by_its_place_on_the_bus() {
    let shared = "{f8b3781a-1e82-4818-a1c3-63d806ec15bb}";
    for (controller, lun, role) in [
        ("{00000000-0001-8899-0000-000000000000}", 0, "local-ssd"),
        ("{00000000-0000-8899-0000-000000000000}", 1, "system"),
        (shared, 1, "local-ssd"),
        (shared, 0, "system"),
    ] {
        let files = [
            ("sys/block/sdb/device/model", "Virtual Disk    \n"),
            ("sys/block/sdb/device/../../../device_id", controller),
            (&format!("sys/block/sdb/device/scsi_device/0:0:0:{lun}/uevent"), ""),
        ];
        assert_eq!(found("sdb", &files, ""), format!("sdb:{role}"));
    }
}

#[test]
fn a_disk_that_is_mounted_only_for_pods_is_a_volume_through_any_layers() {
    let (csi, pod) =
        ("/data/kubelet/plugins/kubernetes.io/csi/ebs/1f/globalmount", "/data/kubelet/pods/u");
    let mounts = mountinfo(&[
        ("0:31", "/", "/", "btrfs /dev/sda1"),
        ("0:31", "/cm", &format!("{pod}/volume-subpaths/config/app/0"), "btrfs /dev/sda1"),
        ("8:2", "/", csi, "ext4 /dev/sdb"),
        ("8:2", "/", &format!("{pod}/volumes/kubernetes.io~csi/pvc-1/mount"), "ext4 /dev/sdb"),
        ("8:5", "/", csi, "ext4 /dev/mapper/crypt"),
        (
            "0:5",
            "/sdd",
            "/data/kubelet/plugins/kubernetes.io/csi/volumeDevices/pvc-2/dev/u",
            "devtmpfs udev",
        ),
        ("8:7", "/", &format!("{pod}/volumes/kubernetes.io~local-volume/pv"), "ext4 /dev/sde"),
    ]);
    let files = [("proc/1/mountinfo", &*mounts), ("sys/block/dm-0/slaves/sdc1", "")];
    assert_eq!(
        found("sda sda1 sdb sdc sdc1 dm-0 sdd sde sdf", &files, ""),
        "sda:system sdb:volume sdc:volume sdd:volume sde:system sdf:system",
    );
}

#[test]
fn a_disk_under_lvm_stays_the_nodes_though_only_pods_mount_it() {
    let of_a_pod = "/var/lib/kubelet/pods/u/volumes/kubernetes.io~csi/pvc-1/mount";
    let mounts = mountinfo(&[("8:1", "/", of_a_pod, "xfs /dev/mapper/vg-1")]);
    for (uuid, transport, role) in
        [("LVM-a", "pcie", "system"), ("LVM-a", "tcp", "volume"), ("CRYPT-a", "pcie", "volume")]
    {
        let files = [
            ("proc/1/mountinfo", &*mounts),
            ("sys/block/dm-0/slaves/nvme0n1", ""),
            ("sys/block/dm-0/dm/uuid", uuid),
            ("sys/block/nvme0n1/device/transport", transport),
        ];
        assert_eq!(found("nvme0n1 dm-0", &files, ""), format!("nvme0n1:{role}"));
    }
}

#[test]
fn an_unmounted_disk_is_a_volume_if_it_is_remote_or_may_be_a_pods_raw_device() {
    let root = ("8:0", "/", "/", "ext4 /dev/sda");
    let raw = "/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/publish/pvc-1/u";
    let with_a_raw_volume = mountinfo(&[root, ("0:5", "/driver/pvc-1", raw, "devtmpfs udev")]);
    let files = [("proc/1/mountinfo", &*with_a_raw_volume)];
    assert_eq!(found("sda sdb", &files, ""), "sda:system sdb:volume");

    let only_root = mountinfo(&[root]);
    let session = |disk| format!("sys/block/{disk}/device/../../iscsi_session/session1/state");
    let files = [("proc/1/mountinfo", &*only_root), (&session("sda"), ""), (&session("sdb"), "")];
    assert_eq!(found("sda sdb sdc", &files, ""), "sda:system sdb:volume sdc:system");
}

#[test]
fn without_the_hosts_mounts_a_disk_is_the_nodes_only_if_something_says_so() {
    let bound_in =
        ("8:1", "/var/lib/kubelet/pods/u/containers/c", "/dev/termination-log", "ext4 /dev/sdb");
    let (of_a_pod, on_tmpfs) =
        (mountinfo(&[bound_in]), mountinfo(&[("0:9", "/c", bound_in.2, "tmpfs tmpfs")]));
    for table in ["proc/1/mountinfo", "proc/self/mountinfo"] {
        assert_eq!(found("sda sdb", &[(table, &of_a_pod)], ""), "sda:volume sdb:system");
    }
    let files = [("proc/1/mountinfo", &*on_tmpfs), ("sys/block/sdc/device/model", "nvme_card")];
    assert_eq!(found("sda", &files, ""), "sda:system");
    assert_eq!(found("sda sda1 sdb sdc", &files, ""), "sda:system sdb:volume sdc:local-ssd");
    assert_eq!(found("sda sdb", &files, ""), "sda:volume sdb:volume");
    let config = "disks: {overrides: [{device: sdb, role: system}]}";
    assert_eq!(found("sda sdb", &files, config), "sda:volume sdb:system");
}

#[test]
fn raid_members_know_their_set_and_a_cgroups_io_counts_at_the_leaves() {
    let mounts =
        mountinfo(&[("8:0", "/", "/", "ext4 /dev/sda"), ("8:4", "/", "/mnt/ssd", "xfs /dev/md0")]);
    let files = [
        ("proc/1/mountinfo", &*mounts),
        ("sys/block/md0/slaves/nvme0n1", ""),
        ("sys/block/md0/slaves/nvme0n2p1", ""),
    ];
    let devices = discovered(
        "sda nvme0n1 nvme0n2 nvme0n2p1 md0",
        &files,
        "disks: {mounts: [/mnt/ssd/pods, /var]}",
    );
    let sets: Vec<_> = devices.leaves.iter().map(|leaf| leaf.disk.raid_set.as_deref()).collect();
    assert_eq!(sets, [Some("md0"), Some("md0"), None]);
    assert_eq!(
        [devices.accounts["8:2"].as_deref(), devices.accounts["8:4"].as_deref()],
        [Some("nvme0n2"), None]
    );
    assert_eq!(devices.holders, [Some("md0".into()), Some("sda".into())]);
}

#[test]
fn a_tmpfs_is_not_on_the_disk_that_it_is_mounted_over() {
    let mounts = mountinfo(&[
        ("8:0", "/", "/", "ext4 /dev/sda"),
        ("8:0", "/hidden", r"/in\040ram", "ext4 /dev/sda"),
        ("0:9", "/", r"/in\040ram", "tmpfs tmpfs"),
    ]);
    let config = "disks: {mounts: [/in ram/builds, /in ramp]}";
    let devices = discovered("sda", &[("proc/1/mountinfo", &mounts)], config);
    assert_eq!(devices.holders, [None, Some("sda".into())]);
}

#[test]
fn hwmon_is_found_on_old_and_new_kernels() {
    for place in ["device/hwmon3", "device/device/hwmon/hwmon3"] {
        let files = [
            ("sys/block/nvme0n1/device/model", "nvme_card"),
            (&*format!("sys/block/nvme0n1/{place}/temp1_input"), "41850\n"),
            (&*format!("sys/block/nvme0n1/{place}/temp1_max"), "-273150\n"),
        ];
        let health =
            discovered("nvme0n1", &files, "").leaves[0].sensors.read(&mut Files::of(&files));
        assert_eq!((health.celsius, health.limit_celsius), (Some(41.85), None));
    }
}

#[test]
fn a_physical_ssd_is_a_local_one_and_what_poses_as_one_is_not() {
    let files = [
        ("sys/block/nvme0n1/device/model", "SAMSUNG MZQL2960HCJR-00A07"),
        ("sys/block/nvme0n1/device/transport", "pcie"),
        ("sys/block/nvme1n1/device/model", "Amazon Elastic Block Store"),
        ("sys/block/nvme1n1/device/transport", "pcie"),
        ("sys/block/sda/device/model", "Micron_5300_MTFD"),
        ("sys/block/sda/device/vendor", "ATA     "),
        ("sys/block/sda/queue/rotational", "0"),
        ("sys/block/sdb/device/model", "ST16000NM001G-2K"),
        ("sys/block/sdb/device/vendor", "ATA     "),
        ("sys/block/sdb/queue/rotational", "1"),
    ];
    let names = "nvme0n1 nvme1n1 sda sdb";
    assert_eq!(
        found(names, &files, ""),
        "nvme0n1:local-ssd nvme1n1:system sda:local-ssd sdb:system"
    );
    let config = "disks: {overrides: [{device: sda, role: system}]}";
    assert!(found(names, &files, config).contains("sda:system"));
}

#[test]
fn a_volume_is_known_by_its_iscsi_vendor_or_by_nomads_mount() {
    let mounts = "1 0 8:0 / / rw - ext4 /dev/sda rw\n\
        2 1 8:2 / /srv/nomad/client/csi/node/gce/staging/default/db/rw rw - ext4 /dev/sdc rw\n";
    let files = [("proc/1/mountinfo", mounts), ("sys/block/sdb/device/vendor", "IET     ")];
    assert_eq!(found("sda sdb sdc sdd", &files, ""), "sda:system sdb:volume sdc:volume sdd:system");
}
