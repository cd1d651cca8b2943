//! The formats of `/proc/stat`, `/proc/diskstats` and the pressure files.

use procfs_core::DiskStat;

use crate::detect::{CpuCounters, IoCounters, StallCounters, Ticks};

/// Not the procfs crate's parser, which drops the CPUs' numbers and so cannot follow hotplug.
pub(super) fn cpu_counters(stat: &str) -> Option<CpuCounters> {
    let mut all = None;
    let mut each = Vec::new();
    for line in stat.lines().filter_map(|line| line.strip_prefix("cpu")) {
        let Some((id, columns)) = line.split_once([' ', '\t']) else { continue };
        if id.is_empty() {
            all = ticks(columns);
        } else {
            each.extend(id.parse().ok().zip(ticks(columns)));
        }
    }
    each.sort_by_key(|(id, _)| *id);
    let context_switches =
        stat.lines().rev().find_map(|line| line.strip_prefix("ctxt ")?.trim().parse().ok());
    Some(CpuCounters { all: all?, each, context_switches })
}

/// Guest time is left out, since user and nice already contain it. Old kernels print fewer columns.
fn ticks(columns: &str) -> Option<Ticks> {
    let mut values = [None; 8];
    for (value, column) in values.iter_mut().zip(columns.split_ascii_whitespace()) {
        *value = Some(column.parse::<u64>().ok()?);
    }
    let [user, nice, system, idle, iowait, irq, softirq, steal] = values;
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().copied().try_fold(0, u64::checked_add);
    Some(Ticks {
        busy: sum(&[user, nice, system, irq, softirq])?,
        idle: sum(&[Some(idle?), iowait])?,
        steal,
    })
}

/// Each device's name with its line.
pub(super) fn disk_lines(diskstats: &str) -> impl Iterator<Item = (&str, &str)> {
    diskstats.lines().filter_map(|line| Some((line.split_ascii_whitespace().nth(2)?, line)))
}

/// As `major:minor`.
pub(super) fn device_number(line: &str) -> String {
    line.split_ascii_whitespace().take(2).collect::<Vec<_>>().join(":")
}

pub(super) fn io_counters(line: &str) -> Option<IoCounters> {
    let stat = DiskStat::from_line(line).ok()?;
    Some(IoCounters {
        reads: stat.reads,
        read_sectors: stat.sectors_read,
        read_ms: stat.time_reading,
        writes: stat.writes,
        write_sectors: stat.sectors_written,
        write_ms: stat.time_writing,
        discards: stat.discards.unwrap_or(0),
        discard_sectors: stat.sectors_discarded.unwrap_or(0),
        discard_ms: stat.time_discarding.unwrap_or(0),
        flushes: stat.flushes.unwrap_or(0),
        in_flight: stat.in_progress,
        busy_ms: stat.time_in_progress,
        queue_ms: stat.weighted_time_in_progress,
    })
}

/// `cpu` has no `full` line before Linux 5.13. The procfs crate's parser builds a map of each line.
pub(super) fn stall_counters(pressure: &str) -> Option<StallCounters> {
    let total = |prefix: &str| {
        let line = pressure.lines().find(|line| line.starts_with(prefix))?;
        line.split_ascii_whitespace()
            .rev()
            .find_map(|word| word.strip_prefix("total="))?
            .parse()
            .ok()
    };
    Some(StallCounters { some_micros: total("some ")?, full_micros: total("full ") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_keep_their_numbers_and_guest_time_is_not_counted_twice() {
        let stat =
            "cpu  10 1 5 100 4 2 3 7 9 1\ncpu0 6 1 3 50 2 1 2 4 9 1\ncpu5 4 0 2 50\nintr 1\n";
        let cpu = cpu_counters(stat).unwrap();
        assert_eq!(cpu.all, Ticks { busy: 21, idle: 104, steal: Some(7) });
        assert_eq!(cpu.each[1], (5, Ticks { busy: 6, idle: 50, steal: None }));
    }

    #[test]
    fn a_damaged_stat_file_is_unknown() {
        let overflow = format!("cpu  {0} {0} 0 0", u64::MAX);
        for stat in ["", "cpu", "cpu  1 2", "cpu  1 2 x 4", "cpu0 1 2 3 4", &overflow] {
            assert_eq!(cpu_counters(stat), None, "{stat}");
        }
    }

    #[test]
    fn diskstats_of_every_kernel_age_are_read() {
        let old = "8 0 sda 10 0 80 5 20 0 160 9 1 12 14";
        assert_eq!(io_counters(old).unwrap().write_ms, 9);
        assert_eq!(io_counters(&format!("{old} 3 0 24 2")).unwrap().discards, 3);
        assert_eq!(io_counters(&format!("{old} 3 0 24 2 6 1 0 0")).unwrap().flushes, 6);
        assert_eq!(io_counters("8 0 sda 10 0 80"), None);
    }

    #[test]
    fn pressure_needs_no_full_line_and_survives_a_cut_one() {
        let some = "some avg10=0.00 avg60=0.00 avg300=0.00 total=42\n";
        let expected = Some(StallCounters { some_micros: 42, full_micros: None });
        assert_eq!(stall_counters(some), expected);
        assert_eq!(stall_counters(&format!("{some}full")), expected);
        assert_eq!(stall_counters("some"), None);
    }
}
