//! What an operator is shown, on the command line and on the status page alike.

mod explanation;
mod summary;

pub(crate) use explanation::{Explanation, PastAction};
pub(crate) use summary::{NodeSummary, Overview, PoolSummary, Standing};

#[cfg(test)]
mod tests;
