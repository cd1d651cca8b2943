use std::collections::BTreeMap;

use serde::Serialize;

use super::{Advice, Cause, Victim};

/// Something that is happening now, with the figures that justify saying so.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Finding {
    pub cause: Cause,
    /// A device name, a pod UID, `cpu` or `network`.
    pub subject: String,
    /// The subject as `namespace/name`. Only the aggregator knows pods by name.
    pub pod: Option<String>,
    /// How many times over its threshold the signal is. Ranks nodes with the same cause.
    pub severity: f64,
    /// What was measured and what to do about it.
    pub message: String,
    /// Figures by name, with the unit in the name.
    pub evidence: BTreeMap<String, f64>,
    /// For `noisy-pod`, the worst stalled first. For `starved-pod`, the subject.
    pub victims: Vec<Victim>,
    /// For `starved-pod`, the greatest first.
    pub users: Vec<ResourceUser>,
}

/// A pod that uses what another waits for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct ResourceUser {
    pub uid: String,
    pub pod: Option<String>,
    /// CPUs, bytes of memory, or a share of a disk's work or of the node's traffic.
    pub used: f64,
    /// In CPUs. Cgroups show no other request.
    pub request: Option<f64>,
}

impl Finding {
    pub(crate) fn new(cause: Cause, subject: &str, severity: f64, message: String) -> Self {
        Self {
            cause,
            subject: subject.to_owned(),
            pod: None,
            severity,
            message,
            evidence: BTreeMap::new(),
            victims: Vec::new(),
            users: Vec::new(),
        }
    }

    #[must_use]
    pub(crate) fn advising(self, advice: Advice) -> Self {
        Self { message: format!("{} {advice}", self.message), ..self }
    }

    #[must_use]
    pub(crate) fn figure(mut self, name: &str, value: f64) -> Self {
        self.evidence.insert(name.to_owned(), value);
        self
    }

    /// What stays the same while the figures move.
    pub(crate) fn identity(&self) -> (Cause, &str) {
        (self.cause, &self.subject)
    }
}
