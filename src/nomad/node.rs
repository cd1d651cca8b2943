//! A node as Nomad's API tells of it.

use std::collections::BTreeMap;

use serde::Deserialize;

/// In a list it has no events.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct NomadNode {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub datacenter: String,
    /// From Nomad 1.6.
    pub node_pool: Option<String>,
    /// The Raft index of its last change.
    pub modify_index: u64,
    pub(super) status: String,
    pub(super) scheduling_eligibility: String,
    pub drain: bool,
    pub(super) last_drain: Option<LastDrain>,
    /// Nomad keeps the last ten.
    pub(super) events: Option<Vec<Event>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct LastDrain {
    pub meta: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Event {
    pub message: Happening,
    pub create_index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum Happening {
    #[serde(rename = "Node marked as ineligible for scheduling")]
    MadeIneligible,
    #[serde(rename = "Node marked as eligible for scheduling")]
    MadeEligible,
    #[serde(rename = "Node drain strategy set")]
    DrainBegun,
    #[serde(rename = "Node drain strategy updated", alias = "Node drain disabled")]
    DrainChanged,
    #[serde(other)]
    Other,
}

impl NomadNode {
    pub(crate) fn is_ready(&self) -> bool {
        self.status == "ready"
    }

    pub(crate) fn is_eligible(&self) -> bool {
        self.scheduling_eligibility == "eligible"
    }

    pub(super) fn count_since(&self, index: u64, happening: Happening) -> usize {
        let later = self.events.iter().flatten().filter(|event| event.create_index > index);
        later.filter(|event| event.message == happening).count()
    }
}
