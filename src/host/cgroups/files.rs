//! The formats of cgroup files.

use std::collections::BTreeMap;

use crate::{host::source::Source, model::Occupant};

/// Requests and bytes, by `major:minor`.
pub(super) type Io = BTreeMap<String, [u64; 2]>;

pub(super) fn number(source: &mut impl Source, path: &str) -> Option<u64> {
    source.read(path)?.trim().parse().ok()
}

/// How many CPUs a list such as `0-3,8` has.
pub(super) fn cpu_count(list: &str) -> Option<u32> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    list.trim().split(',').try_fold(0_u32, |sum, range| sum.checked_add(count(range)?))
}

/// From a file with a name and a number on each line.
pub(super) fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.trim().parse().ok())
}

/// From `memory.events`.
pub(super) fn memory_limit_hits(events: &str) -> Option<u64> {
    let counts = ["high", "max"].into_iter().filter_map(|name| field(events, name));
    counts.reduce(u64::saturating_add)
}

/// Each device, name and number of `io.stat` or `io.max`. A device with no counters gets no newline,
/// so those belong to the last device before them.
fn by_device(text: &str) -> impl Iterator<Item = (&str, &str, u64)> {
    let mut device = None;
    text.split_ascii_whitespace().filter_map(move |word| {
        let Some((name, value)) = word.split_once('=') else {
            device = Some(word).filter(|word| word.contains(':'));
            return None;
        };
        Some((device?, name, value.parse().ok()?))
    })
}

pub(super) fn io_of_v2(stat: &str) -> Io {
    let mut io = Io::new();
    for (device, name, value) in by_device(stat) {
        match name {
            "rios" | "wios" => add(&mut io, device, 0, value),
            "rbytes" | "wbytes" => add(&mut io, device, 1, value),
            _ => {}
        }
    }
    io
}

/// For each limit of an `io.max`, how long the I/O that `stat` has counted takes at that rate.
pub(super) fn micros_at_io_limits(limits: &str, stat: &str) -> impl Iterator<Item = (String, u64)> {
    by_device(limits).filter_map(move |(device, limit, per_second)| {
        let counter = limit.replace("iops", "ios").replace("bps", "bytes");
        let (.., count) = by_device(stat).find(|it| it.0 == device && it.1 == counter)?;
        let micros = 1e6 * count as f64 / per_second.max(1) as f64;
        Some((format!("{device} {limit}={per_second}"), micros as u64))
    })
}

pub(super) fn io_of_v1(requests: &str, bytes: &str) -> Io {
    let mut io = Io::new();
    for (column, text) in [requests, bytes].into_iter().enumerate() {
        for line in text.lines() {
            let mut words = line.split_ascii_whitespace();
            if let (Some(device), Some("Read" | "Write"), Some(Ok(value))) =
                (words.next(), words.next(), words.next().map(str::parse))
            {
                add(&mut io, device, column, value);
            }
        }
    }
    io
}

fn add(io: &mut Io, device: &str, column: usize, value: u64) {
    let count = &mut io.entry(device.to_owned()).or_default()[column];
    *count = count.saturating_add(value);
}

#[derive(Debug)]
pub(in crate::host) struct PodCgroup {
    /// A tenant has the name of its cgroup, or its path where several share that name.
    pub uid: String,
    /// Below the directories of the layout.
    pub path: String,
    pub class: Class,
}

/// A pod's quality of service, or a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::host) enum Class {
    Guaranteed,
    Burstable,
    BestEffort,
    Tenant,
}

impl Class {
    pub(in crate::host) fn occupant(self) -> Occupant {
        if self == Self::Tenant { Occupant::Tenant } else { Occupant::Pod }
    }
}

/// As opposed to a control file, by name alone: a recording has no file types.
pub(crate) fn is_cgroup(name: &str) -> bool {
    match name.split_once('.') {
        Some((first, _)) => !CONTROLLERS.contains(&first),
        None => !matches!(name, "tasks" | "notify_on_release" | "release_agent"),
    }
}

/// What the names of a cgroup's own files begin with. systemd escapes a unit of such a name.
pub(crate) const CONTROLLERS: [&str; 17] = [
    "blkio", "cgroup", "cpu", "cpuacct", "cpuset", "debug", "devices", "dmem", "freezer",
    "hugetlb", "io", "irq", "memory", "misc", "net_cls", "pids", "rdma",
];
