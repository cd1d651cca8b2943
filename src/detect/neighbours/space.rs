//! `ssd-full`: a configured mount is nearly out of space or of inodes.

use crate::model::{
    Advice, Cause, Finding, Space,
    text::{bytes, percent},
};

const LEAST_FREE: f64 = 0.10;

pub(crate) fn finding(space: &Space) -> Option<Finding> {
    let free = space.free_bytes / space.size_bytes;
    let free_inodes = space.free_inode_ratio.unwrap_or(1.0);
    let left = if free < LEAST_FREE {
        format!("{} of {} free", bytes(space.free_bytes), bytes(space.size_bytes))
    } else if free_inodes < LEAST_FREE {
        format!("{} of its inodes free", percent(free_inodes))
    } else {
        return None;
    };
    let severity = LEAST_FREE / free.min(free_inodes).max(0.001);
    let message = format!("{} has {left}.", space.mount);
    let finding = Finding::new(Cause::SsdFull, &space.device, severity, message)
        .advising(Advice::FreeSpace)
        .figure("free_ratio", free)
        .figure("free_bytes", space.free_bytes);
    Some(finding)
}
