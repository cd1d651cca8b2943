//! The ways of solving a problem. Each has a file, which imports none of the others.
//!
//! To add one, write its file with `propose`, `advance` and `undo`, and give it a variant here. The
//! compiler then asks for its three arms below. Budgets, waiting times, back-off, the ledger and
//! Events are the executor's business. `docs/architecture.md` has the rest.

mod evict;
mod make_room;

pub(crate) use evict::{Evict, Phase};
pub(crate) use make_room::MakeRoom;
use serde::{Deserialize, Serialize};
use strum::{EnumDiscriminants, VariantArray};

use super::{
    code::Refusal,
    command::Command,
    operation::{Declined, Offer, OperationState, Progress, Round},
    problem::Problem,
    scheduling::Scheduling,
};

/// Declared gentlest first, which is the order in which they are asked. What a variant holds is
/// stored in the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum_discriminants(name(RemedyKind), derive(PartialOrd, Ord, VariantArray))]
pub(crate) enum Remedy {
    Evict(Evict),
    MakeRoom(MakeRoom),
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
            RemedyKind::Evict => wrap(Evict::propose(problem, scheduling)?, Self::Evict),
            RemedyKind::MakeRoom => {
                wrap(MakeRoom::propose(problem, earlier, scheduling)?, Self::MakeRoom)
            }
        })
    }

    /// Called in each round until the operation ends, and once more after `Acted`.
    pub(crate) fn advance(&mut self, operation: &mut OperationState, round: &Round) -> Progress {
        match self {
            Self::Evict(evict) => evict.advance(operation, round),
            Self::MakeRoom(make_room) => make_room.advance(operation, round),
        }
    }

    /// The calls that clear up once `advance` has ended an operation. They are made only once, and
    /// may be lost, so whatever must be undone for certain is a stage of `advance`.
    pub(crate) fn undo(&self, operation: &OperationState, round: &Round) -> Vec<Command> {
        match self {
            // An eviction cannot be taken back, and its taints go with its claims.
            Self::Evict(_) => Vec::new(),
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
