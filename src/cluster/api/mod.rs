//! Talking to the API server: the connection, calls, watches and how they fail.

mod answer;
mod call;
mod client;
mod clock;
mod optional;
mod proxy;
mod review;
mod watch;

pub(crate) use answer::{answer, unconfirmed};
pub(crate) use call::{WriteCounts, WriteError, call, list_all};
pub(crate) use client::{Cluster, Locator, guarded, own_metadata, patch_params, version_of};
pub(crate) use optional::CustomKind;
pub(crate) use review::{AUDIENCE, Review};
pub(crate) use watch::{UNFINISHED, Update, key_of, paged, projected, retried};
