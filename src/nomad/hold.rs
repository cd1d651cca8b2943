//! What partywall has done to one node, so that it takes back that and nothing else. Nomad records no
//! owner of a node's eligibility, so others' changes are told from the node's events.

use serde::{Deserialize, Serialize};

use super::node::{Happening, NomadNode};
use crate::model::SchedulerStatus;

/// Among the metadata of a drain of ours. Its value tells one hold's drain from an earlier one's.
pub(super) const DRAIN_KEY: &str = "partywall";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Released,
    Ineligible,
    Drained,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    MakeIneligible,
    MakeEligible,
    Drain,
    CancelDrain,
}

/// It is stored before the first call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hold {
    pub node_id: String,
    /// The node's last change before the hold.
    pub(super) index: u64,
    pub(super) was_eligible: bool,
    /// These two are kept, since the events that show them are not.
    has_been_ineligible: bool,
    is_overruled: bool,
    /// Those that its drain moves, until they are seen to run elsewhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// Which of those does not.
    #[serde(skip)]
    pub stranded: Option<String>,
}

impl Hold {
    pub(crate) fn begin(node: &NomadNode) -> Self {
        Self {
            node_id: node.id.clone(),
            index: node.modify_index,
            was_eligible: node.is_eligible(),
            has_been_ineligible: !node.is_eligible(),
            is_overruled: false,
            services: Vec::new(),
            stranded: None,
        }
    }

    /// `node` has its events.
    pub(crate) fn observe(&mut self, node: &NomadNode) {
        let count = |happening| node.count_since(self.index, happening);
        let closings = count(Happening::MadeIneligible);
        let has_been_ineligible = self.has_been_ineligible || closings > 0 || !node.is_eligible();
        // `nomad node drain -disable` makes a node eligible with no event.
        let is_reopened = has_been_ineligible && node.is_eligible();
        let is_overruled = is_reopened
            || closings > usize::from(self.was_eligible)
            || count(Happening::MadeEligible) + count(Happening::DrainChanged) > 0
            || count(Happening::DrainBegun) > usize::from(self.has_the_last_drain(node));
        self.has_been_ineligible = has_been_ineligible;
        self.is_overruled |= is_overruled;
    }

    /// A drain that has begun is finished, unless the node is released.
    pub(crate) fn next_call(&self, wanted: Wanted, node: &NomadNode) -> Option<Call> {
        let has_drained = self.has_the_last_drain(node);
        match wanted {
            _ if self.is_overruled => None,
            Wanted::Released if node.drain && has_drained => Some(Call::CancelDrain),
            Wanted::Released => self.keeps_closed(node).then_some(Call::MakeEligible),
            Wanted::Ineligible | Wanted::Drained if node.is_eligible() => {
                Some(Call::MakeIneligible)
            }
            Wanted::Drained if !node.drain && !has_drained => Some(Call::Drain),
            Wanted::Ineligible | Wanted::Drained => None,
        }
    }

    /// The node is ineligible, and nobody else wants it so.
    pub(crate) fn keeps_closed(&self, node: &NomadNode) -> bool {
        self.was_eligible && !self.is_overruled && !node.is_eligible()
    }

    pub(crate) fn progress(&self, node: &NomadNode) -> Option<SchedulerStatus> {
        Some(match (node.drain, self.has_the_last_drain(node)) {
            _ if self.is_overruled => SchedulerStatus::Overruled,
            _ if node.is_eligible() => return None,
            _ if self.stranded.is_some() => SchedulerStatus::Stranded,
            (true, _) => SchedulerStatus::Draining,
            (false, true) if !self.services.is_empty() => SchedulerStatus::Draining,
            (false, true) => SchedulerStatus::Drained,
            (false, false) => SchedulerStatus::Ineligible,
        })
    }

    pub(crate) fn has_the_last_drain(&self, node: &NomadNode) -> bool {
        let meta = node.last_drain.as_ref().and_then(|drain| drain.meta.as_ref());
        meta.and_then(|meta| meta.get(DRAIN_KEY)) == Some(&self.index.to_string())
    }
}

/// One task group, as it stood before a drain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Service {
    pub namespace: String,
    pub job: String,
    pub group: String,
    pub running: u64,
    pub healthy: u64,
    pub failed: u64,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nomad::node::{Event, LastDrain};

    /// What `nomad node` can do, with the events that Nomad 1.6 leaves for it.
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Change {
        Disable,
        Enable,
        Drain(Option<u64>),
        EndDrain { makes_eligible: bool },
        DrainCompletes,
    }

    /// Returns whether that left a trace.
    fn apply(node: &mut NomadNode, change: Change) -> bool {
        let (was_eligible, was_draining) = (node.is_eligible(), node.drain);
        let (is_eligible, message) = match change {
            Change::Disable if was_eligible => (false, Happening::MadeIneligible),
            Change::Enable if !was_eligible && !was_draining => (true, Happening::MadeEligible),
            Change::Drain(mark) => {
                let meta = mark.map(|it| [(DRAIN_KEY.to_owned(), it.to_string())].into());
                (node.drain, node.last_drain) = (true, Some(LastDrain { meta }));
                (false, if was_draining { Happening::DrainChanged } else { Happening::DrainBegun })
            }
            Change::EndDrain { makes_eligible }
                if was_draining || makes_eligible && !was_eligible =>
            {
                node.drain = false;
                (
                    makes_eligible,
                    if was_draining { Happening::DrainChanged } else { Happening::Other },
                )
            }
            Change::DrainCompletes if was_draining => {
                node.drain = false;
                (false, Happening::Other)
            }
            _ => return false,
        };
        node.modify_index += 1;
        node.scheduling_eligibility = if is_eligible { "eligible" } else { "ineligible" }.into();
        node.events
            .get_or_insert_default()
            .push(Event { message, create_index: node.modify_index });
        true
    }

    /// Returns how many calls that took.
    fn settle(hold: &mut Hold, wanted: Wanted, node: &mut NomadNode) -> usize {
        let call = |_: &usize| {
            hold.observe(node);
            hold.next_call(wanted, node).is_some_and(|call| {
                let change = match call {
                    Call::MakeIneligible => Change::Disable,
                    Call::MakeEligible => Change::Enable,
                    Call::Drain => Change::Drain(Some(hold.index)),
                    Call::CancelDrain => Change::EndDrain { makes_eligible: hold.was_eligible },
                };
                apply(node, change)
            })
        };
        (0..9).take_while(call).count()
    }

    #[test]
    fn a_node_is_given_back_as_it_was_unless_an_operator_has_changed_it_in_any_way() {
        let changes = [
            Change::Disable,
            Change::Enable,
            Change::Drain(None),
            Change::EndDrain { makes_eligible: true },
            Change::EndDrain { makes_eligible: false },
            Change::DrainCompletes,
        ];
        let pairs = changes.iter().flat_map(|a| changes.map(|b| [*a, b]));
        let cases = pairs.flat_map(|pair| changes.map(|before| (before, pair)));
        for ((before, meanwhile), wanted) in
            cases.flat_map(|case| [(case, Wanted::Ineligible), (case, Wanted::Drained)])
        {
            let case = format!("{before:?}, {wanted:?}, {meanwhile:?}");
            let node =
                &mut NomadNode { scheduling_eligibility: "eligible".into(), ..<_>::default() };
            apply(node, before);
            let (was_eligible, was_draining) = (node.is_eligible(), node.drain);
            // As after a kill: nothing that was learned since the hold was stored is known.
            let stored = Hold::begin(node);
            settle(&mut stored.clone(), wanted, node);
            assert!(!node.is_eligible(), "{case}");
            assert_eq!(node.drain, was_draining || wanted == Wanted::Drained, "{case}");

            let traces = meanwhile.map(|it| apply(node, it) && it != Change::DrainCompletes);
            let hold = &mut stored.clone();
            let calls = settle(hold, wanted, node) + settle(hold, Wanted::Released, node);
            if traces.contains(&true) {
                assert_eq!(calls, 0, "{case}");
            } else {
                assert_eq!(node.is_eligible(), was_eligible, "{case}");
                assert!(!node.drain || was_draining, "{case}");
            }
        }
    }
}
