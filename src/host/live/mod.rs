//! The running kernel's files.

mod calls;
mod delay;
mod ethtool;
mod loops;
mod nvme;
mod open_files;
mod pinned_code;
mod ticker;
mod timing;

use std::{
    borrow::Cow,
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use nix::{fcntl::OFlag, sys::uio::pread};

use super::source::Source;
use crate::detect::{Burst, Call, Lateness, LoopTimes};
use calls::Calls;
use delay::Punctuality;
use open_files::OpenFiles;

pub(crate) use pinned_code::PinnedCode;
pub(crate) use ticker::Ticker;
pub(crate) use timing::Sleeper;

/// Each sample begins with it.
const EVERY_SAMPLE: &str = "proc/stat";
/// Above the mount table of a full node, which is the largest file that we read.
const LARGEST_FILE: usize = 16 << 20;

#[derive(Debug, Default)]
pub(crate) struct LiveHost {
    root: PathBuf,
    kept_open: OpenFiles,
    buffer: Vec<u8>,
    calls: Calls,
    is_guest: Option<bool>,
    sleeper: Option<Sleeper>,
    burst: Option<JoinHandle<Option<Burst>>>,
    punctuality: Option<Punctuality>,
}

impl LiveHost {
    pub(crate) fn new(root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "host root {} is not a directory", root.display());
        if !root.join("proc").is_dir() {
            tracing::warn!(root = %root.display(), "the host root has no proc/: nothing to measure");
        }
        Ok(Self { root: root.to_owned(), buffer: vec![0; 8192], ..Self::default() })
    }

    /// Our own threads say nothing of a host root that is a copy, or made up.
    fn is_this_kernel(&self) -> bool {
        self.kept_open.has(EVERY_SAMPLE)
    }

    /// Only x86 says for certain that there is no hypervisor.
    fn may_be_guest(&mut self) -> bool {
        let is_guest = self.is_guest.unwrap_or_else(|| {
            let cpuinfo = self.read("proc/cpuinfo").unwrap_or_default();
            cpuinfo
                .lines()
                .find(|line| line.starts_with("flags"))
                .is_none_or(|flags| flags.contains(" hypervisor"))
        });
        *self.is_guest.insert(is_guest)
    }

    fn open(&self, path: &str) -> Option<File> {
        let never_block = OFlag::O_NONBLOCK.bits();
        File::options().read(true).custom_flags(never_block).open(self.root.join(path)).ok()
    }

    /// Polled files hold only counters, so they need not be read lossily, which is far slower.
    fn counters(&self, length: io::Result<usize>) -> Option<Cow<'_, str>> {
        str::from_utf8(&self.buffer[..length.ok()?]).ok().map(Cow::Borrowed)
    }
}

/// A short read is the end, but for the lists in procfs, which come about a page at a time.
fn read_whole(file: &File, path: &str, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let is_list =
        path.strip_prefix("proc/").is_some_and(|it| it != "stat" && !it.starts_with("pressure/"));
    let mut length = 0;
    loop {
        if length >= LARGEST_FILE {
            return Err(io::ErrorKind::FileTooLarge.into());
        } else if length == buffer.len() {
            buffer.resize(2 * length, 0);
        }
        let offset = length.try_into().map_err(io::Error::other)?;
        let more = pread(file, &mut buffer[length..], offset)?;
        length += more;
        if more == 0 || !is_list && length < buffer.len() {
            return Ok(length);
        }
    }
}

impl Source for LiveHost {
    fn read(&mut self, path: &str) -> Option<Cow<'_, str>> {
        let length = read_whole(&self.open(path)?, path, &mut self.buffer).ok()?;
        Some(String::from_utf8_lossy(&self.buffer[..length]))
    }

    fn poll(&mut self, path: &str) -> Option<Cow<'_, str>> {
        if path == EVERY_SAMPLE {
            self.kept_open.close_unused(Instant::now());
        }
        if let Some(file) = self.kept_open.get(path) {
            let length = read_whole(file, path, &mut self.buffer);
            if length.is_ok() {
                return self.counters(length);
            }
            // Its cgroup has gone, and another of that name may have come.
            self.kept_open.close(path);
        }
        let file = self.open(path)?;
        let length = read_whole(&file, path, &mut self.buffer);
        if length.is_ok() {
            self.kept_open.keep(path, file);
        }
        self.counters(length)
    }

    fn list(&mut self, directory: &str, wanted: fn(&str) -> bool) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(directory)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| wanted(name)).collect();
        names.sort();
        names
    }

    fn call(&mut self, call: &Call) -> Option<Cow<'_, str>> {
        self.calls.latest(&self.root, call, Instant::now()).map(Cow::Borrowed)
    }

    fn probe(&mut self, wanted: bool) -> Option<Lateness> {
        let runs = wanted && self.is_this_kernel() && self.may_be_guest();
        self.sleeper = runs.then(|| self.sleeper.take().unwrap_or_else(Sleeper::start));
        self.sleeper.as_ref()?.take()
    }

    fn burst(&mut self, wanted: bool) -> Option<Burst> {
        if wanted && self.burst.is_none() && self.is_this_kernel() {
            self.burst = timing::start_burst();
        }
        self.burst.take_if(|thread| thread.is_finished())?.join().ok()?
    }

    fn loops(&mut self) -> Option<LoopTimes> {
        // Bare metal has no neighbours, and its idle cores slow themselves down to save power.
        if !self.is_this_kernel() || !self.may_be_guest() {
            return None;
        }
        // With several NUMA nodes, the time of a load would tell where the agent runs.
        let nodes = self.attribute("sys/devices/system/node/online");
        Some(loops::time_loops(nodes.is_none_or(|nodes| nodes == "0")))
    }

    fn delay(&mut self, interval: Duration) -> Option<Duration> {
        if self.punctuality.is_none() && self.is_this_kernel() {
            self.punctuality = Punctuality::start();
        }
        self.punctuality.as_mut()?.delay(interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_polled_file_is_followed_through_replacement_and_removal() {
        let root = tempfile::tempdir().unwrap();
        let mut host = LiveHost::new(root.path()).unwrap();
        assert_eq!(host.poll("stat"), None);
        for text in ["short".to_owned(), "long ".repeat(10_000), String::new()] {
            fs::write(root.path().join("new"), &text).unwrap();
            fs::rename(root.path().join("new"), root.path().join("stat")).unwrap();
            assert_eq!(host.poll("stat").unwrap(), text);
        }
        fs::remove_file(root.path().join("stat")).unwrap();
        assert_eq!(host.poll("stat"), None);
    }

    #[test]
    fn a_procfs_file_stays_open_and_is_read_afresh() {
        let mut host = LiveHost::new(Path::new("/")).unwrap();
        let first = host.poll("proc/uptime").unwrap().into_owned();
        std::thread::sleep(std::time::Duration::from_millis(30));
        assert_ne!(host.poll("proc/uptime").unwrap(), first);
        assert!(host.kept_open.has("proc/uptime"));
    }

    #[test]
    fn a_list_in_procfs_is_read_beyond_its_first_page() {
        let mut host = LiveHost::new(Path::new("/")).unwrap();
        assert!(host.read("proc/self/smaps").unwrap().contains("[stack]"));
    }

    #[test]
    fn an_endless_file_is_unreadable() {
        assert_eq!(LiveHost::new(Path::new("/")).unwrap().read("dev/zero"), None);
    }
}
