use super::{
    Cause, ConfigState, DiskRole, Finding, Harm, Health, PeerMedian, RecentLoss, Signal, Signals,
    State, Verdict,
    text::{bytes, count},
};

/// What an agent knows of its node at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub verdict: Verdict,
    /// Of the open episode, or else of the worst fault that may become one.
    pub harm: Option<Harm>,
    /// On probation: how much of the hold is still to be served.
    pub hold_left_seconds: Option<f64>,
    pub health: Health,
    /// Worst cause first.
    pub findings: Vec<Finding>,
    pub blind_spots: Vec<Signal>,
    pub signals: Signals,
    pub recent_losses: Vec<RecentLoss>,
    pub config: ConfigState,
    /// How far back those can reach. Zero for an agent that sends none.
    pub recent_seconds: u32,
}

impl Report {
    /// Whether more than the figures differs, so that listeners should hear of it at once.
    pub(crate) fn is_news_after(&self, earlier: &Self) -> bool {
        let identities = self.findings.iter().map(Finding::identity);
        self.verdict != earlier.verdict
            || self.verdict.state == State::Probation && self.health != earlier.health
            || self.has_local_ssd() != earlier.has_local_ssd()
            || self.blind_spots != earlier.blind_spots
            || !identities.eq(earlier.findings.iter().map(Finding::identity))
    }

    pub(crate) fn findings_not_in<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = &'a Finding> {
        let is_in_other =
            |own: &Finding| other.findings.iter().any(|f| f.identity() == own.identity());
        self.findings.iter().filter(move |finding| !is_in_other(finding))
    }

    /// On probation, it has failed a test, or has stood empty through its hold and passed none.
    pub(crate) fn is_still_bad(&self) -> bool {
        let is_emptied = self.verdict.episode.as_ref().is_some_and(|episode| episode.is_emptied);
        match (self.verdict.state, self.health) {
            (State::Probation, Health::StillBad) => true,
            (State::Probation, Health::Unknown) => {
                is_emptied && self.hold_left_seconds == Some(0.0)
            }
            _ => false,
        }
    }

    pub(crate) fn findings_of(&self, cause: Cause) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().filter(move |finding| finding.cause == cause)
    }

    pub(crate) fn finds(&self, cause: Cause) -> bool {
        self.findings_of(cause).next().is_some()
    }

    pub(crate) fn has_local_ssd(&self) -> bool {
        self.signals.disks.iter().any(|disk| disk.role == DiskRole::LocalSsd)
    }
}

/// Read once, at start. An empty string or a zero is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct HostFacts {
    pub kernel: String,
    pub cpu_model: String,
    pub cpus: u32,
    pub memory_bytes: u64,
    pub agent_version: String,
}

/// The commands print it as one line.
impl serde::Serialize for HostFacts {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl std::fmt::Display for HostFacts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (cpus, memory) = (count(self.cpus as usize, "CPU"), bytes(self.memory_bytes as f64));
        write!(f, "Linux {}, {cpus}, {memory}, agent {}", self.kernel, self.agent_version)
    }
}

/// What an agent cannot see from its own node, and hears from the aggregator.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Guidance {
    /// The id of its open episode, while the host stands empty to be replaced.
    pub emptied_episode: Option<String>,
    pub peer_medians: Vec<PeerMedian>,
}
