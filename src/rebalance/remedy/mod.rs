//! The ways of solving a problem. Each has a file, which imports none of the others.
//!
//! To add one, write its file with `propose`, `advance` and `undo`, and give it a variant here. The
//! compiler then asks for its three arms below. Budgets, waiting times, back-off, the ledger and
//! Events are the executor's business. `docs/architecture.md` has the rest.

mod evict;
mod make_room;
mod replace_node;
mod resize;
mod surge;

use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, VariantArray};

use super::{
    Command,
    move_history::Inputs,
    operation::{Declined, Offer, OperationState, Progress, Round},
    problem::{HostProblem, Problem},
    scheduling::Scheduling,
};
use crate::model::Refusal;
use replace_node::ReplaceNode;
use resize::Resize;
use surge::Surge;

pub(crate) use evict::{Evict, Phase};
pub(crate) use make_room::MakeRoom;

/// Declared gentlest first, which is the order in which they are asked. What a variant holds is
/// stored in the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum_discriminants(name(RemedyKind), derive(PartialOrd, Ord, VariantArray))]
pub(crate) enum Remedy {
    Resize(Resize),
    Surge(Surge),
    Evict(Evict),
    MakeRoom(MakeRoom),
    ReplaceNode(ReplaceNode),
}

impl Remedy {
    /// `earlier` is the last refusal by a gentler remedy.
    pub(crate) fn propose<'a>(
        kind: RemedyKind,
        problem: &Problem<'a>,
        earlier: Option<&Refusal>,
        scheduling: &Scheduling<'a>,
    ) -> Result<Offer<Self>, Declined> {
        Ok(match kind {
            RemedyKind::Resize => wrap(Resize::propose(problem, scheduling)?, Self::Resize),
            RemedyKind::Surge => wrap(Surge::propose(problem, scheduling)?, Self::Surge),
            RemedyKind::Evict => wrap(Evict::propose(problem, earlier, scheduling)?, Self::Evict),
            RemedyKind::MakeRoom => {
                wrap(MakeRoom::propose(problem, earlier, scheduling)?, Self::MakeRoom)
            }
            RemedyKind::ReplaceNode => return Err(Declined::NotApplicable),
        })
    }

    pub(crate) fn propose_for_a_host(
        problem: &HostProblem,
        inputs: Inputs,
    ) -> Result<Offer<Self>, Declined> {
        Ok(wrap(ReplaceNode::propose(problem, inputs)?, Self::ReplaceNode))
    }

    /// Called in each round until the operation ends, and once more after `Acted`.
    pub(crate) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        match self {
            Self::Resize(resize) => resize.advance(operation, round),
            Self::Surge(surge) => surge.advance(operation, round),
            Self::Evict(evict) => evict.advance(operation, round),
            Self::MakeRoom(make_room) => make_room.advance(operation, round),
            Self::ReplaceNode(replace_node) => replace_node.advance(operation, round),
        }
    }

    /// The calls that clear up once `advance` has ended an operation. They are made only once, and
    /// may be lost, so whatever must be undone for certain is a stage of `advance`.
    pub(crate) fn undo(&self, operation: &OperationState, round: &Round) -> Vec<Command> {
        match self {
            // An eviction cannot be taken back, and its taints go with its claims. For the others,
            // undoing is a stage.
            Self::Resize(_) | Self::Surge(_) | Self::Evict(_) | Self::ReplaceNode(_) => Vec::new(),
            Self::MakeRoom(_) => MakeRoom::undo(operation, round),
        }
    }

    pub(crate) fn kind(&self) -> RemedyKind {
        self.into()
    }
}

fn wrap<R>(offer: Offer<R>, variant: fn(R) -> Remedy) -> Offer<Remedy> {
    let Offer { remedy, claims, step, waits, timeout } = offer;
    Offer { remedy: variant(remedy), claims, step, waits, timeout }
}
