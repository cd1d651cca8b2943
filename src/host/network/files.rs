//! The formats of the files in `/proc/PID/net`. The procfs crate's parsers build a map of each file,
//! which costs more than the kernel's work to write it.

use std::collections::BTreeMap;

use crate::detect::{Allowance, Conntrack, Sockets, Softnet, Traffic};

/// From `dev`: each name with its columns.
pub(super) fn interfaces(dev: &str) -> impl Iterator<Item = (&str, &str)> {
    dev.lines().filter_map(|line| line.trim_start().rsplit_once(':'))
}

pub(super) fn traffic(columns: &str) -> Option<Traffic> {
    let mut numbers = columns.split_ascii_whitespace();
    let mut after = |skipped| numbers.nth(skipped)?.parse::<u64>().ok().map(|it| it as f64);
    Some(Traffic {
        received_bytes: after(0)?,
        received_packets: after(0)?,
        sent_bytes: after(6)?,
        sent_packets: after(0)?,
    })
}

/// One protocol's counters in `snmp`, by name. A line of names comes before the line of values.
fn table<'a>(snmp: &'a str, protocol: &str) -> Option<impl Fn(&str) -> Option<u64> + use<'a>> {
    let mut lines = snmp.lines().filter_map(|line| line.strip_prefix(protocol));
    let (names, values) = (lines.next()?, lines.next()?);
    Some(move |wanted: &str| {
        let mut pairs = names.split_ascii_whitespace().zip(values.split_ascii_whitespace());
        pairs.find(|(name, _)| *name == wanted)?.1.parse().ok()
    })
}

pub(super) fn sockets(snmp: &str) -> Option<Sockets> {
    let (tcp, udp) = (table(snmp, "Tcp:")?, table(snmp, "Udp:")?);
    Some(Sockets {
        segments_sent: tcp("OutSegs")?,
        segments_resent: tcp("RetransSegs")?,
        connections_opened: tcp("ActiveOpens").unwrap_or(0),
        datagrams_received: udp("InDatagrams")?,
        datagrams_dropped: udp("RcvbufErrors")?,
    })
}

pub(super) fn ipv4_packets(snmp: &str) -> Option<u64> {
    table(snmp, "Ip:")?("InReceives")
}

/// Adds what `snmp6` has of UDP. TCP has one set of counters for both versions of IP.
pub(super) fn add_ipv6(sockets: &mut Sockets, snmp6: &str) {
    for line in snmp6.lines() {
        let Some((name, value)) = line.split_once([' ', '\t']) else { continue };
        let counter = match name {
            "Udp6InDatagrams" => &mut sockets.datagrams_received,
            "Udp6RcvbufErrors" => &mut sockets.datagrams_dropped,
            _ => continue,
        };
        *counter = counter.saturating_add(value.trim().parse().unwrap_or(0));
    }
}

/// From `stat/nf_conntrack`, which has a line for each CPU. Its columns differ between kernels.
pub(super) fn conntrack(stat: &str) -> Option<Conntrack> {
    let (names, lines) = stat.split_once('\n')?;
    let column = |wanted| names.split_ascii_whitespace().position(|name| name == wanted);
    let sum = |wanted| sum_of_column(lines, column(wanted)?);
    let entries = sum_of_column(lines.lines().next()?, column("entries")?)?;
    Some(Conntrack::of(entries, sum("drop")?, sum("early_drop")?, sum("insert_failed")?))
}

/// From `softnet_stat`.
pub(super) fn softnet(stat: &str) -> Option<Softnet> {
    Some(Softnet { processed: sum_of_column(stat, 0)?, dropped: sum_of_column(stat, 1)? })
}

fn sum_of_column(lines: &str, column: usize) -> Option<u64> {
    let value =
        |line: &str| u32::from_str_radix(line.split_ascii_whitespace().nth(column)?, 16).ok();
    lines.lines().filter(|line| !line.trim().is_empty()).map(|it| value(it).map(u64::from)).sum()
}

/// From `route`.
pub(super) fn default_interface(route: &str) -> Option<&str> {
    route.lines().find_map(|line| {
        let columns: Vec<_> = line.split_ascii_whitespace().collect();
        let [name, destination, _, _, _, _, _, mask, ..] = columns[..] else { return None };
        (destination == "00000000" && mask == "00000000").then_some(name)
    })
}

/// From a driver's statistics, which have a name and a number on each line.
pub(super) fn add_allowances(sums: &mut BTreeMap<Allowance, u64>, statistics: &str) {
    for (name, value) in statistics.lines().filter_map(|line| line.split_once(' ')) {
        if let (Ok(allowance), Ok(packets)) = (name.parse(), value.trim().parse()) {
            let sum = sums.entry(allowance).or_default();
            *sum = sum.saturating_add(packets);
        }
    }
}
