//! One line of what `doctor` says.

use serde::Serialize;
use strum::Display;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[expect(clippy::struct_field_names, reason = "they are the keys of its JSON")]
pub(crate) struct Check {
    pub check: String,
    pub result: Level,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Level {
    Ok,
    Warning,
    /// partywall cannot do its work.
    Failure,
}

impl Level {
    pub(crate) fn of(self, check: &str, message: impl Into<String>) -> Check {
        Check { check: check.to_owned(), result: self, message: message.into() }
    }
}
