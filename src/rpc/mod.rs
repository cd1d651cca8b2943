//! gRPC, and its conversions.

mod check;
pub(crate) mod client;
mod codec;
mod control;
mod convert;
mod credentials;
mod evidence;
mod expiry;
mod history;
mod overview;
pub(crate) mod peer;
pub(crate) mod server;
pub(crate) mod tls;
pub(crate) mod validity;

pub(crate) use credentials::{CredentialFiles, Credentials, ProofFiles};

/// The gRPC package `partywall.v1`, generated from `proto/`.
#[allow(missing_docs, clippy::pedantic, clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("partywall.v1");
}

#[cfg(test)]
mod tests;
