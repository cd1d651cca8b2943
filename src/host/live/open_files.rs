//! Counters that stay open. Opening one costs several times as much as reading it.

use std::{
    fs::File,
    time::{Duration, Instant},
};

use nix::sys::statfs::{CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, PROC_SUPER_MAGIC, fstatfs};

use crate::model::FastMap;

/// Half of the usual limit on descriptors. Each takes a page of the kernel's memory.
const MOST_FILES: usize = 512;
/// Longer than the time between two sweeps of as many pods.
const CLOSE_AFTER: Duration = Duration::from_secs(45);

#[derive(Debug, Default)]
pub(super) struct OpenFiles {
    by_path: FastMap<String, OpenFile>,
    last_review: Option<Instant>,
}

#[derive(Debug)]
struct OpenFile {
    file: File,
    is_in_use: bool,
}

impl OpenFiles {
    pub(super) fn has(&self, path: &str) -> bool {
        self.by_path.contains_key(path)
    }

    pub(super) fn get(&mut self, path: &str) -> Option<&File> {
        let open = self.by_path.get_mut(path)?;
        open.is_in_use = true;
        Some(&open.file)
    }

    /// Only the kernel's own files. Any other can be replaced by a rename, which an open descriptor
    /// would never see.
    pub(super) fn keep(&mut self, path: &str, file: File) {
        let of_the_kernel = [PROC_SUPER_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC];
        if self.by_path.len() < MOST_FILES
            && fstatfs(&file).is_ok_and(|fs| of_the_kernel.contains(&fs.filesystem_type()))
        {
            self.by_path.insert(path.to_owned(), OpenFile { file, is_in_use: false });
        }
    }

    pub(super) fn close(&mut self, path: &str) {
        self.by_path.remove(path);
    }

    pub(super) fn close_unused(&mut self, now: Instant) {
        if now - *self.last_review.get_or_insert(now) >= CLOSE_AFTER {
            self.last_review = Some(now);
            self.by_path.retain(|_, open| std::mem::take(&mut open.is_in_use));
        }
    }
}
