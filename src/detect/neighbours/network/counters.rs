//! What the network namespaces of the node and of its pods have counted.

use std::{collections::BTreeMap, sync::Arc};

use derive_more::{Add, Sum};
use strum::{Display, EnumString};

use crate::{
    detect::ThreadTime,
    model::{Moment, Occupant},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct NetworkReading {
    pub at: Moment,
    /// The interfaces that lead out of the node.
    pub uplinks: Vec<String>,
    /// Its traffic is that of the uplinks. Its sockets are those of the host's network.
    pub node: Option<Namespace>,
    pub conntrack: Option<Conntrack>,
    pub softnet: Option<Softnet>,
    pub has_ena: bool,
    /// The packets that AWS has queued or dropped. Empty where they cannot be read.
    pub allowances: BTreeMap<Allowance, u64>,
    /// Of all pods but those on the host's network, which show the node's totals.
    pub uids: Vec<Arc<str>>,
    /// Those of them that were read.
    pub pods: BTreeMap<Arc<str>, PodNetwork>,
    pub pods_on_host_network: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PodNetwork {
    pub occupant: Occupant,
    /// The process through which it was read.
    pub process: u32,
    pub namespace: Namespace,
    /// By thread id. They are read only while it drops UDP packets.
    pub threads: BTreeMap<u32, ThreadTime>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Namespace {
    pub traffic: Traffic,
    pub loopback_packets: u64,
    pub sockets: Sockets,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sockets {
    /// TCP segments, at their first sending.
    pub segments_sent: u64,
    pub segments_resent: u64,
    pub connections_opened: u64,
    pub datagrams_received: u64,
    /// For lack of room in the socket's buffer.
    pub datagrams_dropped: u64,
}

/// As `f64`, since it is only ever used for rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum)]
pub(crate) struct Traffic {
    pub sent_bytes: f64,
    pub sent_packets: f64,
    pub received_bytes: f64,
    pub received_packets: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Conntrack {
    pub entries: u64,
    /// Packets and connections that were dropped because the table was full.
    pub dropped: u64,
}

impl Conntrack {
    /// From the kernel's counters of those names.
    pub(crate) fn of(entries: u64, drop: u64, early_drop: u64, insert_failed: u64) -> Self {
        // Two packets that race for one entry are booked as a failed insert and as a drop.
        Self { entries, dropped: drop.saturating_sub(insert_failed).saturating_add(early_drop) }
    }
}

/// Packets that the CPUs took from their backlogs, and those that found them full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Softnet {
    pub processed: u64,
    pub dropped: u64,
}

/// A limit that AWS sets for an instance, by the name of ENA's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString)]
pub(crate) enum Allowance {
    #[strum(serialize = "bw_in_allowance_exceeded")]
    BandwidthIn,
    #[strum(serialize = "bw_out_allowance_exceeded")]
    BandwidthOut,
    #[strum(serialize = "pps_allowance_exceeded")]
    Packets,
    #[strum(serialize = "conntrack_allowance_exceeded")]
    Connections,
    #[strum(serialize = "linklocal_allowance_exceeded")]
    LinkLocal,
}
