//! What the clouds call their disks.

/// By the whole model string, since `nvme_card-pd` is not an `nvme_card`.
pub(super) fn is_local_ssd(model: &str) -> bool {
    let on_gce = model.strip_prefix("nvme_card").is_some_and(super::devices::is_number_or_empty);
    on_gce
        || matches!(
            model,
            "EphemeralDisk"
                | "Amazon EC2 NVMe Instance Storage"
                | "Microsoft NVMe Direct Disk"
                | "Microsoft NVMe Direct Disk v2"
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn network_disks_with_like_names_are_not_local() {
        assert!(["nvme_card", "nvme_card12", "EphemeralDisk"].map(is_local_ssd) == [true; 3]);
        for model in ["nvme_card-pd", "Amazon Elastic Block Store", "MSFT NVMe Accelerator v1.0"] {
            assert!(!is_local_ssd(model), "{model}");
        }
    }
}
