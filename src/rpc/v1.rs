//! The gRPC package `partywall.v1`, generated from `proto/`.
#![allow(missing_docs, clippy::pedantic, clippy::large_enum_variant)]

tonic::include_proto!("partywall.v1");
