//! gRPC, and its conversions.

pub(crate) mod client;
mod convert;
pub(crate) mod server;

/// The gRPC package `partywall.v1`, generated from `proto/`.
#[allow(missing_docs, clippy::pedantic, clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("partywall.v1");
}
