//! A quarantine in Nomad: the node is made ineligible, perhaps drained, and given back.

mod client;
mod hold;
mod node;
mod services;
mod trial;

pub(crate) use client::{CallError, Nomad};
pub(crate) use hold::{Call, Hold, Wanted};
pub(crate) use node::NomadNode;
pub(crate) use services::DrainResult;
