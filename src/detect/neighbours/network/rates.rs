//! What went over the network between two readings.

use std::{collections::BTreeMap, sync::Arc};

use derive_more::{Add, Sum};

use super::counters::{Allowance, Namespace, NetworkReading, PodNetwork, Traffic};
use crate::model::Occupant;

/// Of the findings that are of no pod.
pub(super) const SUBJECT: &str = "network";

#[derive(Clone, Debug, Default)]
pub(crate) struct NetworkRates {
    pub span: f64,
    /// Its traffic is that of the uplinks. Its sockets are those of the host's network.
    pub node: Option<Flow>,
    /// Those that are in both readings.
    pub pods: BTreeMap<Arc<str>, PodFlow>,
    /// Of all pods that are not known to be on the host's network.
    pub uids: Vec<Arc<str>>,
    pub pods_on_host_network: usize,
    pub conntrack_entries: u64,
    pub conntrack_drops: u64,
    pub backlog_packets: u64,
    pub backlog_drops: u64,
    /// The packets that exceeded each. Empty where they cannot be read.
    pub allowances: BTreeMap<Allowance, u64>,
    pub sight: Sight,
}

/// What the later reading could see.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sight {
    pub node: bool,
    pub some_pod: bool,
    /// `None` without ENA.
    pub allowances: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PodFlow {
    pub occupant: Occupant,
    pub flow: Flow,
    /// The share of the time for which its worst thread waited for a CPU, if its threads were read.
    pub cpu_wait: Option<f64>,
}

/// Amounts, with the seconds that they took.
#[derive(Clone, Copy, Debug, Default, Add, Sum)]
pub(crate) struct Flow {
    pub span: f64,
    pub traffic: Traffic,
    /// Of TCP, without those that stayed in the namespace.
    pub segments_sent: f64,
    pub segments_resent: f64,
    pub connections_opened: f64,
    pub datagrams_received: f64,
    pub datagrams_dropped: f64,
}

impl NetworkRates {
    pub(crate) fn between(before: Option<&NetworkReading>, after: &NetworkReading) -> Self {
        let present = Self {
            uids: after.uids.clone(),
            pods_on_host_network: after.pods_on_host_network,
            sight: Sight {
                node: after.node.is_some(),
                some_pod: !after.pods.is_empty() || after.pods_on_host_network > 0,
                allowances: after.has_ena.then_some(!after.allowances.is_empty()),
            },
            ..Self::default()
        };
        let Some(before) = before.filter(|before| before.at < after.at) else { return present };
        let span = after.at.since(before.at).as_secs_f64();
        let node = before.node.zip(after.node).filter(|_| before.uplinks == after.uplinks);
        let pod = |(uid, now): (&Arc<str>, &PodNetwork)| {
            Some((Arc::clone(uid), PodFlow::between(before.pods.get(uid)?, now, span)?))
        };
        let allowance = |(name, now): (&Allowance, &u64)| {
            Some((*name, now.saturating_sub(*before.allowances.get(name)?)))
        };
        let (conntrack_before, conntrack) =
            before.conntrack.zip(after.conntrack).unwrap_or_default();
        let (softnet_before, softnet) = before.softnet.zip(after.softnet).unwrap_or_default();
        Self {
            span,
            node: node.and_then(|(before, after)| Flow::between(&before, &after, span)),
            pods: after.pods.iter().filter_map(pod).collect(),
            conntrack_entries: conntrack.entries,
            conntrack_drops: conntrack.dropped.saturating_sub(conntrack_before.dropped),
            backlog_packets: softnet.processed.saturating_sub(softnet_before.processed),
            backlog_drops: softnet.dropped.saturating_sub(softnet_before.dropped),
            allowances: after.allowances.iter().filter_map(allowance).collect(),
            ..present
        }
    }
}

impl PodFlow {
    fn between(before: &PodNetwork, after: &PodNetwork, span: f64) -> Option<Self> {
        // Another process may be in another namespace.
        if before.process != after.process {
            return None;
        }
        let waits = after.threads.iter().filter_map(|(id, now)| {
            now.waiting_nanos.checked_sub(before.threads.get(id)?.waiting_nanos)
        });
        Some(Self {
            occupant: after.occupant,
            flow: Flow::between(&before.namespace, &after.namespace, span)?,
            cpu_wait: waits.max().map(|nanos| (nanos as f64 / 1e9 / span).min(1.0)),
        })
    }
}

impl Flow {
    /// `None` if a counter has fallen, or has risen faster than any link could make it.
    fn between(before: &Namespace, after: &Namespace, span: f64) -> Option<Self> {
        const MOST_A_SECOND: f64 = 1e12;
        let rise = |of: fn(&Namespace) -> f64| {
            Some(of(after) - of(before)).filter(|rise| (0.0..=MOST_A_SECOND * span).contains(rise))
        };
        let segments = rise(|it| it.sockets.segments_sent as f64)?;
        // Loopback sends some segments again too, when an answer is late.
        let leaving = 1.0 - (rise(|it| it.loopback_packets as f64)? / segments.max(1.0)).min(1.0);
        Some(Self {
            span,
            traffic: Traffic {
                sent_bytes: rise(|it| it.traffic.sent_bytes)?,
                sent_packets: rise(|it| it.traffic.sent_packets)?,
                received_bytes: rise(|it| it.traffic.received_bytes)?,
                received_packets: rise(|it| it.traffic.received_packets)?,
            },
            segments_sent: leaving * segments,
            segments_resent: (leaving * rise(|it| it.sockets.segments_resent as f64)?).round(),
            connections_opened: rise(|it| it.sockets.connections_opened as f64)?,
            datagrams_received: rise(|it| it.sockets.datagrams_received as f64)?,
            datagrams_dropped: rise(|it| it.sockets.datagrams_dropped as f64)?,
        })
    }

    pub(super) fn segments(&self) -> f64 {
        self.segments_sent + self.segments_resent
    }

    pub(super) fn loss(&self) -> f64 {
        self.segments_resent / self.segments().max(1.0)
    }
}
