//! The gRPC services, and who may call them.

mod access;
mod certificate;
mod filter;
pub(crate) mod ingest;
pub(crate) mod queries;
mod token_reviews;
mod watcher;

pub(crate) use access::{Access, Caller, Verb};
pub(crate) use certificate::{Certificate, Loaded};
pub(crate) use token_reviews::TokenReviews;
