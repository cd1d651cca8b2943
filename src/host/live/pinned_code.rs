//! Keeps the agent's code in memory, for the disk that it came from may be the one that hangs.
//!
//! `mlock` would take a capability, or a limit that no pod can raise. But the kernel also keeps any
//! page that waits in a pipe. So the program's pages are spliced into pipes that are never read.

use std::{
    fs::File,
    io::{self, PipeReader},
    ops::Range,
    path::Path,
};

use anyhow::{Result, ensure};
use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice};
use procfs_core::{
    FromRead,
    process::{MMapPath, MemoryMaps},
};

/// The most that the kernel gives any user for one pipe.
const PIPE_BYTES: u64 = 1 << 20;
/// Half of what it gives a user for all. An unoptimised build is larger.
const MOST_BYTES: u64 = 32 << 20;

#[derive(Debug)]
pub(crate) struct PinnedCode {
    pipes: Vec<PipeReader>,
}

impl PinnedCode {
    /// The program, and any library that it is linked to.
    pub(crate) fn of_this_process() -> Result<Self> {
        let maps = MemoryMaps::from_file("/proc/self/maps")?;
        let parts = maps.iter().filter_map(|map| {
            let MMapPath::Path(path) = &map.pathname else { return None };
            Some((path, map.offset..map.offset + (map.address.1 - map.address.0)))
        });
        let bytes: u64 = parts.clone().map(|(_, range)| range.end - range.start).sum();
        ensure!(bytes <= MOST_BYTES, "it has {bytes} bytes, and up to {MOST_BYTES} can be kept");
        let mut pinned = Self { pipes: Vec::new() };
        for (path, range) in parts {
            pinned.add(path, range)?;
        }
        Ok(pinned)
    }

    fn add(&mut self, path: &Path, range: Range<u64>) -> Result<()> {
        let file = File::open(path)?;
        let end = range.end.min(file.metadata()?.len());
        for start in (range.start..end).step_by(PIPE_BYTES as usize) {
            let mut left = PIPE_BYTES.min(end - start) as usize;
            let mut offset = i64::try_from(start)?;
            let (reader, writer) = io::pipe()?;
            fcntl(&writer, FcntlArg::F_SETPIPE_SZ(left.try_into()?))?;
            while left > 0 {
                let never_wait = SpliceFFlags::SPLICE_F_NONBLOCK;
                let moved = splice(&file, Some(&mut offset), &writer, None, left, never_wait)?;
                ensure!(moved > 0, "{} ends too soon", path.display());
                left -= moved;
            }
            self.pipes.push(reader);
        }
        Ok(())
    }
}
