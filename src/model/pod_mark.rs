//! What a hurt pod is marked with, where `podMarks` is on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, text::spelled_out, versioned};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PodMark {
    /// A breach hurts it now. The condition says the same.
    pub hurt: bool,
    /// The latest.
    pub cause: Cause,
    /// In all its life. `None` where that cannot be measured, or is not known yet.
    pub lost_seconds: Option<f64>,
    /// For which it was exposed.
    pub over_seconds: i64,
    pub updated: Timestamp,
}

impl PodMark {
    pub(crate) const ANNOTATION: &str = "partywall.io/harm";
    pub(crate) const CONDITION: &str = "partywall.io/IsolationBreached";

    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        versioned::parse(annotation, VERSION)
    }

    pub(crate) fn annotation(&self) -> String {
        versioned::to_json(self, VERSION)
    }

    /// The condition's reason and message.
    pub(crate) fn explanation(&self) -> (&'static str, String) {
        let cause = self.cause;
        if self.hurt {
            let message = format!("This pod is slowed by {cause} on its node.");
            return (cause.reason().unwrap_or("Breached"), message);
        }
        let time = spelled_out(self.over_seconds as f64);
        let message = format!(
            "This pod was slowed by {cause} for {time}. Its node is now recovering, paused or silent."
        );
        ("Ended", message)
    }
}
