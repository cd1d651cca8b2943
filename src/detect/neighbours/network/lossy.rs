//! `lossy-network`: most of the node's pods lose packets, and its own traffic does not explain that.

use std::ops::Range;

use super::{
    contention::Link,
    load::Measure,
    rates::SUBJECT,
    talkers::{self, LEAST_LOSS},
};
use crate::model::{
    Advice, Cause, Finding, PeerMedian,
    text::{bit_rate, percent},
};

/// Peers that lose more than this part of what the node loses share its trouble.
const PART_THAT_IS_SHARED: f64 = 1.0 / 3.0;
/// Two pods may well depend on one lossy service.
const LEAST_LOSERS_TO_MARK: usize = 3;
/// More is what pods lose to a service that is down.
const LOSS_TO_MARK: Range<f64> = 0.01..0.4;

pub(super) struct Lossy {
    pub finding: Finding,
    /// Enough pods lose enough, and the peers are known not to.
    pub is_the_hosts_fault: bool,
}

pub(super) fn is_shared(loss: f64, peers: Option<&PeerMedian>) -> bool {
    peers.is_some_and(|peers| peers.median > PART_THAT_IS_SHARED * loss)
}

/// `None` if too few lose, or if other nodes would be no better.
pub(super) fn judge(link: &Link, peers: Option<&PeerMedian>) -> Option<Lossy> {
    let (losers, all) = (talkers::losers(&link.talkers).count(), link.talkers.len());
    let loss = talkers::median(talkers::losers(&link.talkers).map(|it| it.flow.loss()))?;
    if losers < 2 || 3 * losers < 2 * all || is_shared(loss, peers) {
        return None;
    }
    let occupant = link.occupant();
    let [sent, received] = [Measure::Sent, Measure::Received].map(|it| it.rate(&link.node));
    let elsewhere = match peers {
        Some(PeerMedian { median, nodes, .. }) => {
            format!("The median of {nodes} nodes of its pool is {}. {}", percent(*median), Advice::LeaveHost)
        }
        None => "With no peers to compare, the loss may lie further away. See whether other machines have it too.".to_owned(),
    };
    let message = format!(
        "Of the {all} {occupant}s that send enough to tell, {losers} lose about {} of their \
         packets, though the node sends only {} and receives {}. {elsewhere}",
        percent(loss),
        bit_rate(sent),
        bit_rate(received),
    );
    let finding = Finding::new(Cause::LossyNetwork, SUBJECT, loss / LEAST_LOSS, message)
        .figure("loss_ratio", loss)
        .figure("sent_bytes_per_second", sent)
        .figure("received_bytes_per_second", received);
    let is_the_hosts_fault =
        peers.is_some() && losers >= LEAST_LOSERS_TO_MARK && LOSS_TO_MARK.contains(&loss);
    Some(Lossy { finding, is_the_hosts_fault })
}
