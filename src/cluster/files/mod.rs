//! Objects that come from a file, and not from the API server.

pub(crate) mod documents;
pub(crate) mod manifests;
pub(crate) mod snapshot;
mod stream;

pub(crate) use documents::typed;
pub(crate) use snapshot::Found;
