//! What each kind of neighbour implements. `neighbours/mod.rs` lists them.

use std::fmt::Debug;

use super::{Assessment, Call, Counters, PodsWanted, Rates, Selection, Status};
use crate::model::{Cause, Episode, Gauge, Moment, PeerMedian};

/// Only `observe` is needed by all.
pub(crate) trait Detector: Debug + Send {
    /// Adds its findings, losses, readings and signals to `seen`. For an episode of one of its own
    /// causes, it also sets the health.
    fn observe(&mut self, sample: &Sample, seen: &mut Assessment);

    /// What it needs from the host, beyond `Counters`. The answers come in `Rates::answers`, and
    /// are recorded and replayed like the rest.
    fn calls(&self) -> Vec<Call> {
        Vec::new()
    }

    /// Asks for what is too costly to be read in every sample.
    fn ask(&mut self, _: &Glance, _: &mut Extras) {}

    /// Puts what the next agent must know into `status`. Each change there rewrites the Node.
    fn save(&mut self, _: &mut Status) {}

    /// Takes up what an earlier agent has saved.
    fn adopt(&mut self, _: &mut Status) {}

    /// Forgets what was usual. Returns the causes whose harm rested on that.
    fn rebaseline(&mut self) -> &'static [Cause] {
        &[]
    }
}

/// One interval of a node.
#[derive(Debug)]
pub(crate) struct Sample<'a> {
    pub now: Moment,
    pub rates: &'a Rates,
    pub episode: Option<&'a Episode>,
    pub instance_type: Option<&'a str>,
    pub peer_medians: &'a [PeerMedian],
}

impl Sample<'_> {
    /// The open episode, if it is of that cause.
    pub(crate) fn episode_of(&self, cause: Cause) -> Option<&Episode> {
        self.episode.filter(|open| open.cause == cause)
    }

    pub(crate) fn peer_median(&self, gauge: Gauge) -> Option<&PeerMedian> {
        self.peer_medians.iter().find(|peers| peers.gauge == gauge)
    }
}

/// The cheap part of a sample, by which the costly part is chosen.
#[derive(Debug)]
pub(crate) struct Glance<'a> {
    pub before: &'a Counters,
    pub after: &'a Counters,
    /// The cause of an episode whose node may be too idle to show it.
    pub to_test: Option<Cause>,
}

/// The costly part.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub burst: bool,
    pub loops: bool,
    /// With the pods whose namespaces are read.
    pub network: Option<Selection>,
    pub pods: Option<PodsWanted>,
}
