//! `network-saturated` where the kernel or the provider counts what a limit has cost.

use super::{
    counters::Allowance,
    rates::{NetworkRates, SUBJECT},
};
use crate::model::{Advice, Cause, Finding, text::percent};

const LEAST_CONNTRACK_DROPS_A_SECOND: f64 = 1.0;
const LEAST_PACKETS_A_SECOND: f64 = 10.0;
/// Of all packets. AWS also counts those that it only queued, and short bursts do that on most nodes.
const LEAST_BACKLOG_SHARE: f64 = 0.001;
const LEAST_ALLOWANCE_SHARE: f64 = 0.01;

/// The one that is exceeded most.
pub(super) fn exceeded(rates: &NetworkRates) -> Option<Finding> {
    if rates.span <= 0.0 {
        return None;
    }
    let allowances =
        rates.allowances.iter().map(|(which, packets)| allowance(rates, *which, *packets));
    let all = [conntrack(rates), backlog(rates)].into_iter().chain(allowances);
    all.filter(|it| it.severity >= 1.0).max_by(|a, b| a.severity.total_cmp(&b.severity))
}

fn finding(severity: f64, message: String) -> Finding {
    Finding::new(Cause::NetworkSaturated, SUBJECT, severity, message)
}

fn conntrack(rates: &NetworkRates) -> Finding {
    let (drops, entries) = (rates.conntrack_drops as f64 / rates.span, rates.conntrack_entries);
    let message = format!(
        "The node's conntrack table is full at {entries} entries, and drops {drops:.0} connections a second."
    );
    finding(drops / LEAST_CONNTRACK_DROPS_A_SECOND, message)
        .figure("conntrack_drops_per_second", drops)
        .figure("conntrack_entries", entries as f64)
        .advising(Advice::EnlargeConntrack)
}

fn backlog(rates: &NetworkRates) -> Finding {
    let dropped = rates.backlog_drops as f64;
    let share = dropped / (dropped + rates.backlog_packets as f64).max(1.0);
    let severity = (share / LEAST_BACKLOG_SHARE).min(dropped / rates.span / LEAST_PACKETS_A_SECOND);
    let message = format!(
        "The node's CPUs fall behind, and drop {} of the packets that reach them.",
        percent(share)
    );
    finding(severity, message)
        .figure("backlog_drop_ratio", share)
        .advising(Advice::SpeedUpReceiving)
}

fn allowance(rates: &NetworkRates, which: Allowance, packets: u64) -> Finding {
    let traffic = rates.node.map(|node| node.traffic).unwrap_or_default();
    let (name, advice, among) = match which {
        Allowance::BandwidthIn => {
            ("inbound bandwidth", Advice::AddBandwidth, traffic.received_packets)
        }
        Allowance::BandwidthOut => {
            ("outbound bandwidth", Advice::AddBandwidth, traffic.sent_packets)
        }
        Allowance::Packets => {
            ("packets", Advice::AddBandwidth, traffic.sent_packets + traffic.received_packets)
        }
        // These two drop, and what they drop matters however little of the traffic it is.
        Allowance::Connections => ("tracked connections", Advice::TrackFewerConnections, 0.0),
        Allowance::LinkLocal => {
            ("DNS and other link-local services", Advice::AskLinkLocalLess, 0.0)
        }
    };
    let rate = packets as f64 / rates.span;
    let least = (LEAST_ALLOWANCE_SHARE * among / rates.span).max(LEAST_PACKETS_A_SECOND);
    let message = format!(
        "AWS queues or drops {rate:.0} packets a second, which exceed the instance's allowance for {name}."
    );
    finding(rate / least, message).figure("exceeding_packets_per_second", rate).advising(advice)
}
