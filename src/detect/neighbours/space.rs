//! `ssd-full`: a configured mount is nearly out of space or of inodes.

use std::path::{Path, PathBuf};

use crate::{
    config::Config,
    detect::{
        Assessment, Call,
        detector::{Detector, Sample},
    },
    model::{
        Advice, Cause, DiskRole, Finding, Signal, Space,
        text::{bytes, percent},
    },
};

const LEAST_FREE: f64 = 0.10;

#[derive(Debug)]
pub(super) struct SpaceDetector {
    mounts: Vec<PathBuf>,
}

impl SpaceDetector {
    pub(super) fn new(config: &Config) -> Self {
        Self { mounts: config.disks.mounts.iter().map(|mount| mount.path().to_owned()).collect() }
    }
}

impl Detector for SpaceDetector {
    fn calls(&self) -> Vec<Call> {
        self.mounts.iter().cloned().map(Call::Space).collect()
    }

    fn observe(&mut self, Sample { rates, .. }: &Sample, seen: &mut Assessment) {
        for (at, mount) in self.mounts.iter().enumerate() {
            let device = rates.devices_of_mounts.get(at).cloned().flatten();
            let answer = rates.answers.get(&Call::Space(mount.clone()));
            seen.signals.spaces.extend(answer.and_then(|answer| space(mount, device, answer)));
        }
        seen.findings.extend(seen.signals.spaces.iter().filter_map(finding));
        let has_an_ssd = rates.disks.iter().any(|it| it.disk.role == DiskRole::LocalSsd);
        if has_an_ssd || !self.mounts.is_empty() {
            let sees_all = seen.signals.spaces.len() == self.mounts.len().max(1);
            seen.note_signal(Signal::SsdSpace, sees_all);
        }
    }
}

fn space(mount: &Path, device: Option<String>, answer: &str) -> Option<Space> {
    let mut numbers = answer.split_ascii_whitespace().map(|word| word.parse::<u64>().ok());
    let [size, free, inodes, free_inodes] = std::array::from_fn(|_| Some(numbers.next()?? as f64));
    // Some file systems make inodes as they need them, and report none.
    let inodes = inodes.filter(|all| *all > 0.0);
    let mount = mount.display().to_string();
    Some(Space {
        device: device.unwrap_or_else(|| mount.clone()),
        mount,
        size_bytes: size.filter(|size| *size > 0.0)?,
        free_bytes: free?,
        free_inode_ratio: inodes.zip(free_inodes).map(|(all, free)| free / all),
    })
}

fn finding(space: &Space) -> Option<Finding> {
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
