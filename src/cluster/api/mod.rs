//! Talking to the API server: the connection, calls, watches and how they fail.

mod call;
mod client;
mod clock;
mod proxy;
mod review;
mod watch;

pub(crate) use call::{WriteCounts, WriteError, answer, call, list_all, list_few, unconfirmed};
pub(crate) use client::{Cluster, Locator, guarded, own_metadata, patch_params, version_of};
pub(crate) use review::{AUDIENCE, Permission, Review};
pub(crate) use watch::{CustomKind, UNFINISHED, Update, key_of, paged, projected, retried};
