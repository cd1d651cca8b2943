//! What a block device's name says about it.

/// Layers above other devices, memory, and removable media.
const NOT_DISKS: [&str; 10] =
    ["bcache", "dm-", "drbd", "fd", "loop", "md", "ram", "sr", "zd", "zram"];

pub(super) fn sys_block(name: &str) -> String {
    format!("sys/block/{}", name.replace('/', "!"))
}

pub(super) fn is_virtual(name: &str) -> bool {
    has_driver(name, &NOT_DISKS)
}

pub(super) fn has_driver(name: &str, drivers: &[&str]) -> bool {
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || c == '_');
    drivers.iter().any(|driver| name.strip_prefix(driver).is_some_and(numbered))
}

/// `sda` for `sda1`, and `nvme0n1` for `nvme0n1p2`. It is a partition if that device exists.
pub(super) fn whole_disk(name: &str) -> Option<&str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let stem = name.trim_end_matches(is_digit);
    let before_p = stem.strip_suffix('p').filter(|disk| disk.ends_with(is_digit));
    (stem != name).then(|| before_p.unwrap_or(stem))
}

/// `nvme0n1` for its path `nvme0c2n1`. Paths are counted on every kernel; the head only on new ones.
pub(super) fn multipath_head(name: &str) -> Option<String> {
    let (subsystem, rest) = name.strip_prefix("nvme")?.split_once('c')?;
    let (_, namespace) = rest.split_once('n')?;
    Some(format!("nvme{subsystem}n{namespace}"))
}
