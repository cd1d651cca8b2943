//! What passes between the measuring loop and the others.

use crate::detect::{NodeFacts, SavedBaselines, SavedVerdict, Status};

#[derive(Clone, Debug, Default)]
pub(crate) struct Published {
    pub status: Status,
    /// What an earlier agent left on the Node is part of `status`, so writing it loses nothing.
    pub adopted: bool,
    /// This is the last. Each loop passes it on, and ends.
    pub is_stopping: bool,
}

/// What the measuring loop needs to hear of the Node.
#[derive(Debug)]
pub(crate) struct NodeNews {
    /// What an earlier agent left. It is sent when the Node is first seen.
    pub left: Option<(SavedVerdict, SavedBaselines)>,
    pub facts: NodeFacts,
    pub pool: String,
}
