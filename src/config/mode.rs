use serde::{Deserialize, Serialize};

/// Each does more than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::Display, strum::EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Mode {
    /// Changes nothing of yours. It writes only its own records, in its own namespace.
    Observe,
    /// Marks nodes, and only publishes the moves that it would make.
    #[default]
    Taint,
    /// Also makes the moves.
    Rebalance,
}
