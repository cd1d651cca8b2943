use super::{
    format::{Ledger, VERSION},
    v1,
};
use crate::model::versioned;

/// The ledger as the API server has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stored {
    Missing,
    /// `version` is its `resourceVersion`. The error says why this release cannot read it.
    Present {
        version: u64,
        ledger: Result<Box<Ledger>, String>,
    },
}

pub(crate) fn parse(text: &str) -> Result<Box<Ledger>, String> {
    let damaged = |error: serde_json::Error| format!("it is damaged: {error}");
    match versioned::version_of(text).map_err(damaged)? {
        1 => v1::parse(text).map(Box::new).map_err(damaged),
        VERSION => serde_json::from_str(text).map_err(damaged),
        other => Err(format!("it is in version {other}, and this release reads up to {VERSION}")),
    }
}
