//! gRPC, and its conversions.

#[macro_use]
pub(crate) mod wire;

mod check;
pub(crate) mod client;
mod codec;
mod credentials;
mod messages;
pub(crate) mod peer;
pub(crate) mod server;
pub(crate) mod tls;
pub mod v1;
pub(crate) mod validity;

pub(crate) use credentials::{CredentialFiles, Credentials, ProofFiles};

#[cfg(test)]
mod tests;
