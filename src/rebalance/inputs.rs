use super::{move_history::MoveHistory, view::ClusterIndex};
use crate::config::Policy;

/// All that a plan is made from.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub cluster: &'a ClusterIndex<'a>,
    pub policy: &'a Policy,
    pub history: &'a MoveHistory,
}
