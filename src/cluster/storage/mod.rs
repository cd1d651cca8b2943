//! partywall's own objects, in its own namespace.

mod blob;
mod certificate;
pub(crate) mod freeze;
pub(crate) mod lease;
pub(crate) mod ledger;

pub(crate) use blob::{Blob, StoredBlob};
pub(crate) use certificate::IssuedCertificate;
