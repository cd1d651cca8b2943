use super::{DiskRole, Finding, Harm, Signal, Signals, Verdict};

/// What an agent knows of its node at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub verdict: Verdict,
    /// Of the open episode, or else of the worst fault that may become one.
    pub harm: Option<Harm>,
    /// On probation: how much of the hold is still to be served.
    pub hold_left_seconds: Option<f64>,
    /// Worst cause first.
    pub findings: Vec<Finding>,
    pub blind_spots: Vec<Signal>,
    pub signals: Signals,
}

impl Report {
    /// Whether more than the figures differs, so that listeners should hear of it at once.
    pub(crate) fn is_news_after(&self, earlier: &Self) -> bool {
        let identities = self.findings.iter().map(Finding::identity);
        self.verdict != earlier.verdict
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
}
