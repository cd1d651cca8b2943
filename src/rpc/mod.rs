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
pub mod v1;
pub(crate) mod validity;

pub(crate) use credentials::{CredentialFiles, Credentials, ProofFiles};

#[cfg(test)]
mod tests;
