//! The real reading and patching of a Node, for the simulation, which has no API server.

use serde_json::Value;

use super::{
    OwnNode,
    objects::{node, patch},
};
use crate::{model::Marks, rebalance::view::Node};

impl OwnNode {
    pub(crate) fn of(object: &Value) -> Self {
        Self(serde_json::from_value(object.clone()).unwrap())
    }

    pub(crate) fn project(&self) -> Node {
        node::project(&self.0, None).unwrap()
    }

    /// The condition is left out.
    pub(crate) fn patch_for(&self, wanted: &Marks) -> Option<Value> {
        patch::of_node(&self.0, wanted)
    }
}
