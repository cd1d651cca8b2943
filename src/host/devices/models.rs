//! How a disk shows that it is a local SSD, or that it is across a network.

use super::names::{has_driver, sys_block};
use crate::host::source::Source;

pub(super) const AWS_INSTANCE_STORE: &str = "Amazon EC2 NVMe Instance Storage";
pub(super) const AWS_EBS: &str = "Amazon Elastic Block Store";

/// How the models of disks begin that only pose as NVMe or SATA devices.
const NOT_PHYSICAL: [&str; 8] = [
    AWS_EBS,
    "nvme_card-pd",
    "MSFT NVMe Accelerator",
    "Alibaba Cloud Elastic Block Storage",
    "VMware Virtual",
    "VBOX HARDDISK",
    "QEMU HARDDISK",
    "ORCL-VBOX-NVME",
];

/// An NVMe disk in the machine itself, or a SATA disk that does not spin.
pub(super) fn is_physical_ssd(source: &mut impl Source, name: &str, model: &str) -> bool {
    let mut attribute = |file: &str| source.attribute(&format!("{}/{file}", sys_block(name)));
    if NOT_PHYSICAL.iter().any(|start| model.starts_with(start)) {
        return false;
    } else if name.starts_with("nvme") {
        return attribute("device/transport").as_deref() == Some("pcie");
    }
    attribute("device/vendor").as_deref() == Some("ATA")
        && attribute("queue/rotational").as_deref() == Some("0")
}

/// A cloud's, by the whole model string, since `nvme_card-pd` is not an `nvme_card`.
pub(super) fn is_local_ssd(source: &mut impl Source, name: &str, model: &str) -> bool {
    match model {
        AWS_INSTANCE_STORE
        | "EphemeralDisk"
        | "Microsoft NVMe Direct Disk"
        | "Microsoft NVMe Direct Disk v2" => true,
        "Virtual Disk" => is_azure_temporary_disk(source, name),
        _ => (model.strip_prefix("nvme_card"))
            .is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit())),
    }
}

/// Ceph, NBD, NVMe over fabrics, or iSCSI. A cloud's network disks look like local ones.
pub(super) fn is_remote(source: &mut impl Source, name: &str) -> bool {
    if has_driver(name, &["nbd", "rbd"]) {
        return true;
    }
    let device = format!("{}/device", sys_block(name));
    if name.starts_with("nvme") {
        let transport = source.attribute(&format!("{device}/transport"));
        return matches!(transport.as_deref(), Some("tcp" | "rdma" | "fc"));
    }
    // The software targets: tgt and IET, which Longhorn uses, LIO and SCST.
    let vendor = source.attribute(&format!("{device}/vendor")).unwrap_or_default();
    if matches!(&*vendor, "IET" | "LIO-ORG") || vendor.starts_with("SCST_") {
        return true;
    }
    // An iSCSI disk sits below its target, and that below its session.
    let session = format!("{device}/../../iscsi_session");
    name.starts_with("sd") && !source.list(&session, |_| true).is_empty()
}

/// All of Azure's SCSI disks have one model. The local one is told by its place on the bus.
fn is_azure_temporary_disk(source: &mut impl Source, name: &str) -> bool {
    let device = format!("{}/device", sys_block(name));
    // The device sits below its target, its SCSI host, and then the controller.
    let controller = source.attribute(&format!("{device}/../../../device_id")).unwrap_or_default();
    controller.starts_with("{00000000-0001-")
        || controller == "{f8b3781a-1e82-4818-a1c3-63d806ec15bb}"
            && !source
                .list(&format!("{device}/scsi_device"), |address| address.ends_with(":1"))
                .is_empty()
}
