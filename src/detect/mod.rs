//! `Counters` → `Rates` → findings and losses → verdict → wanted marks, with no I/O and no clock.
//! `docs/detection.md` has the rules.

mod assessment;
pub(crate) mod counters;
mod cpu;
mod detector;
mod disk;
mod marks;
mod monitor;
mod pods;
pub(crate) mod rates;
mod repel;
mod saved_verdict;
mod space;
mod verdict;
mod window;

pub(crate) use disk::SavedBaselines;
pub(crate) use marks::{Steering, hardness, wanted_marks};
pub(crate) use monitor::{Monitor, NodeFacts, Status};
pub(crate) use repel::RepelTimer;
pub(crate) use saved_verdict::SavedVerdict;
pub(crate) use window::Window;
#[cfg(test)]
pub(crate) use {
    assessment::{Assessment, Loss},
    verdict::Judge,
};

#[cfg(test)]
mod tests;
