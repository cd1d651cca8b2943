//! What an operator is shown, on the command line and on the status page alike.

mod consequences;
mod explanation;
mod summary;

pub(crate) use consequences::Consequences;
pub(crate) use explanation::{Explanation, PastAction};
pub(crate) use summary::{Attention, Freeze, NodeSummary, Overview, PoolSummary};

/// Stands above whatever `partywall demo` shows.
pub(crate) const MADE_UP: &str = "This is a demo. Its nodes, pods and measurements are made up.";

#[cfg(test)]
mod tests;
