//! The calls that change a cluster.

mod annotate;
mod cleanup;
mod commands;
mod events;
mod eviction;
mod game_servers;
mod own_node;
mod placeholder;
mod pod_marks;
pub(crate) mod replacement;
mod resize;
mod surge;

pub(crate) use annotate::{Annotation, removal_of};
pub(crate) use events::Event;
pub(crate) use own_node::OwnNode;
pub(crate) use placeholder::Placeholders;
