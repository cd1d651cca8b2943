//! The gRPC services, and who may call them.

mod access;
mod certificate;
pub(crate) mod ingest;
pub(crate) mod queries;
mod watcher;

pub(crate) use access::{Access, Caller, TokenReviews, Verb};
pub(crate) use certificate::{Certificate, Loaded};
