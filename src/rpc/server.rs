//! Serving the services, with health and reflection.

use std::{io, time::Duration};

use anyhow::{Context, Result};
use futures::StreamExt;
use tokio::{net::TcpListener, time::sleep};
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::ServingStatus;

use super::tls::{self, Acceptors};
use super::v1::{
    control_service_server::{ControlService, ControlServiceServer},
    ingest_service_server::{self, IngestService, IngestServiceServer},
    query_service_server::{self, QueryService, QueryServiceServer},
};

const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
/// A node with 1,000 CPUs and 200 disks sends about 40 KiB.
const LARGEST_REPORT: usize = 256 << 10;
const LARGEST_QUERY: usize = 64 << 10;
const CALLS_ON_A_CONNECTION: u32 = 32;

/// Health says `NOT_SERVING` until `ready` ends.
pub(crate) async fn serve(
    listener: TcpListener,
    tls: Option<Acceptors>,
    ingest: impl IngestService,
    queries: impl QueryService,
    control: Option<impl ControlService>,
    ready: impl Future<Output = ()>,
) -> Result<()> {
    let (health, health_service) = tonic_health::server::health_reporter();
    let set_health = async |status| {
        for name in ["", ingest_service_server::SERVICE_NAME, query_service_server::SERVICE_NAME] {
            health.set_service_status(name, status).await;
        }
    };
    set_health(ServingStatus::NotServing).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let ingest = IngestServiceServer::new(ingest).max_decoding_message_size(LARGEST_REPORT);
    let control =
        control.map(|it| ControlServiceServer::new(it).max_decoding_message_size(LARGEST_QUERY));
    let server = Server::builder()
        .http2_keepalive_interval(Some(Duration::from_mins(1)))
        .max_concurrent_streams(CALLS_ON_A_CONNECTION)
        .add_service(ingest)
        .add_service(QueryServiceServer::new(queries).max_decoding_message_size(LARGEST_QUERY))
        .add_optional_service(control)
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    // With no descriptor left, each attempt fails at once.
    let connections = connections.filter_map(async |connection| {
        if let Err(error) = &connection {
            tracing::warn!(%error, "cannot accept a connection; will retry");
            sleep(Duration::from_secs(1)).await;
        }
        connection.ok()
    });
    let server = async {
        match tls {
            Some(acceptors) => {
                server.serve_with_incoming(tls::handshakes(connections, acceptors)).await
            }
            None => server.serve_with_incoming(connections.map(io::Result::Ok)).await,
        }
    };
    let become_ready = async {
        ready.await;
        set_health(ServingStatus::Serving).await;
        Ok(())
    };
    tokio::try_join!(server, become_ready).map(drop).context("the gRPC server failed")
}
