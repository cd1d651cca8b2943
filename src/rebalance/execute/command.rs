//! What the executor asks of the API server, and what it hears back.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::Ledger;
use crate::{
    model::Directive,
    rebalance::{
        Step,
        plan::{Needs, Refusal},
        view::Pod,
    },
};

/// Each write succeeds only while its object is still at `version`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    /// `version` is `None` for a ledger that does not exist yet.
    Record {
        ledger: Box<Ledger>,
        version: Option<u64>,
    },
    Direct {
        node: NodeRef,
        directive: Option<Directive>,
        step: Option<Step>,
    },
    /// Removes the marks of a dead agent.
    Unmark {
        node: NodeRef,
        step: Step,
    },
    /// A game server is retired instead.
    Evict(Eviction),
    Hold(Box<Placeholder>),
    /// Deletes a placeholder.
    Vacate {
        name: String,
        uid: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placeholder {
    pub name: String,
    /// The one that it stands for.
    pub pod: Arc<Pod>,
    pub needs: Needs,
    pub priority_class: String,
    pub lifetime: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeRef {
    pub name: String,
    pub uid: String,
    pub version: u64,
}

/// With what it rests on, which is read afresh before the call: caches can lag.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Eviction {
    /// Of its move in the ledger.
    pub serial: u64,
    pub pod: Arc<Pod>,
    pub from: NodeRef,
    pub to: NodeRef,
    /// The UIDs of the pods on `to`.
    pub neighbours: BTreeSet<String>,
}

impl Eviction {
    /// `versions` are those of `from` and `to`. A wrong UID would be refused too, but only after it
    /// had used up the disruption budget.
    pub(crate) fn still_holds<'a>(
        &self,
        pod: Option<&Pod>,
        versions: [u64; 2],
        mut neighbours: impl Iterator<Item = &'a str>,
    ) -> bool {
        // A placeholder is never evicted, but anyone can give a pod its label.
        let as_watched = |live: &Pod| Pod { stands_for: None, ..live.clone() };
        pod.is_some_and(|live| as_watched(live).joined(self.pod.server.as_deref()) == *self.pod)
            && versions == [self.from.version, self.to.version]
            && neighbours.all(|uid| self.neighbours.contains(uid))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Done,
    /// With the ledger's new version.
    Recorded(u64),
    /// The object had changed, and nothing was written.
    Outdated,
    /// An eviction was not made.
    Denied(Refusal),
    /// It may have been done all the same.
    Unknown,
}

/// The ledger as the API server has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    /// `None` if it does not exist.
    pub version: Option<u64>,
    /// `None` if this release cannot read it.
    pub ledger: Option<Ledger>,
}
