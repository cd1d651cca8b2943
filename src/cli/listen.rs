//! The addresses that roles listen on.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

pub(super) const AGENT_PORT: u16 = 9740;
pub(super) const AGGREGATOR_PORT: u16 = 9741;
pub(super) const GRPC_PORT: u16 = 9742;

/// `HOST:PORT`, or `:PORT` for every interface.
pub(super) fn parse(text: &str) -> Result<SocketAddr, String> {
    let whole = if text.starts_with(':') { &format!("0.0.0.0{text}") } else { text };
    let first = whole.to_socket_addrs().ok().and_then(Iterator::min);
    first.ok_or_else(|| "write it as HOST:PORT or :PORT".to_owned())
}

pub(super) fn everywhere(port: u16) -> SocketAddr {
    (Ipv4Addr::UNSPECIFIED, port).into()
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub(super) async fn bind(flag: &str, address: SocketAddr) -> Result<TcpListener> {
    let failed = || format!("cannot listen on {address}; {flag} sets another address");
    TcpListener::bind(address).await.with_context(failed)
}
