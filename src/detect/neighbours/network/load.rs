//! Whether the node's own traffic explains a loss. A provider's limit is not known, so the measure
//! is what the link has carried with no loss, here or on like nodes.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{counters::Traffic, rates::Flow};
use crate::{
    detect::detector::Sample,
    model::{Direction, Gauge, text::bit_rate},
};

const MEGABIT: f64 = 1e6 / 8.0;
/// A limit can fall, so what was carried counts for half after this long.
const HALF_LIFE_SECONDS: f64 = 86_400.0;

/// What a link can be limited in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(super) enum Measure {
    Sent,
    Received,
    /// In both directions together.
    Packets,
}

impl Measure {
    /// For each second.
    pub(super) fn rate(self, Flow { traffic, span, .. }: &Flow) -> f64 {
        self.of(traffic) / span
    }

    fn of(self, traffic: &Traffic) -> f64 {
        match self {
            Self::Sent => traffic.sent_bytes,
            Self::Received => traffic.received_bytes,
            Self::Packets => traffic.sent_packets + traffic.received_packets,
        }
    }

    pub(super) fn gauge(self) -> Gauge {
        match self {
            Self::Sent => Gauge::Sent,
            Self::Received => Gauge::Received,
            Self::Packets => Gauge::Packets,
        }
    }

    /// The way in which a limit on `flow` would lower it.
    pub(super) fn direction(self, Flow { traffic, .. }: &Flow) -> Direction {
        match self {
            Self::Sent => Direction::Egress,
            Self::Packets if traffic.sent_packets >= traffic.received_packets => Direction::Egress,
            Self::Received | Self::Packets => Direction::Ingress,
        }
    }

    pub(super) fn show(self, rate: f64) -> String {
        match self {
            Self::Sent | Self::Received => bit_rate(rate),
            Self::Packets => format!("{rate:.0} packets a second"),
        }
    }

    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Sent => "sends",
            Self::Received => "receives",
            Self::Packets => "sends and receives",
        }
    }

    /// Any link in a data centre carries this.
    fn slight(self) -> f64 {
        if self == Self::Packets { 5e3 } else { 10.0 * MEGABIT }
    }

    /// From here on, a small instance may be at the limit that follows its burst.
    fn heavy(self) -> f64 {
        10.0 * self.slight()
    }

    /// Loss itself adds to the traffic, by what is sent again and by the answers to that.
    fn margin(self) -> f64 {
        if self == Self::Packets { 1.5 } else { 1.15 }
    }
}

/// The highest rate of each measure that the link has carried with no loss.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Carried([Option<f64>; 3]);

/// One measure of the node's traffic, while packets are lost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub measure: Measure,
    pub rate: f64,
    /// Here, or on the median node of its type.
    pub carried: Option<f64>,
}

impl Carried {
    pub(super) fn learn(&mut self, node: &Flow) {
        let fading = 0.5_f64.powf(node.span / HALF_LIFE_SECONDS);
        for (most, measure) in self.0.iter_mut().zip(Measure::VARIANTS) {
            *most = Some(measure.rate(node).max(fading * most.unwrap_or(0.0)));
        }
    }

    /// Those that matter, with bytes first and the greater direction before the lesser.
    pub(super) fn loads(&self, node: &Flow, sample: &Sample) -> Vec<Load> {
        let load = |(own, &measure): (&Option<f64>, &Measure)| {
            let of_peers = sample.peer_median(measure.gauge()).map(|peers| peers.median);
            Load {
                measure,
                rate: measure.rate(node),
                carried: own.iter().copied().chain(of_peers).reduce(f64::max),
            }
        };
        let mut loads: Vec<_> = self.0.iter().zip(Measure::VARIANTS).map(load).collect();
        loads[..2].sort_by(|a, b| b.rate.total_cmp(&a.rate));
        // The lesser direction is then mostly acknowledgements.
        if loads[1].rate < loads[0].rate / 4.0 {
            loads.remove(1);
        }
        loads
    }
}

impl Load {
    /// `has_a_hog` says that one pod has most of it.
    pub(super) fn may_be_at_a_limit(&self, has_a_hog: bool) -> bool {
        match self.carried {
            Some(carried) => self.rate > self.measure.margin() * carried,
            None => has_a_hog || self.rate > self.measure.slight(),
        }
    }

    pub(super) fn is_heavy(&self) -> bool {
        self.rate >= self.measure.heavy()
    }

    /// A load that has crept up to a limit is never this far below what was carried.
    pub(super) fn is_clearly_light(&self) -> bool {
        self.rate <= self.measure.slight().max(0.9 * self.carried.unwrap_or(0.0))
    }
}
