//! The addresses that roles listen on.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;

pub(super) const AGENT_PORT: u16 = 9740;
pub(super) const AGGREGATOR_PORT: u16 = 9741;
pub(super) const GRPC_PORT: u16 = 9742;

/// `HOST:PORT`, or `:PORT` for every interface.
pub(super) fn parse(text: &str) -> Result<SocketAddr, String> {
    let whole = if text.starts_with(':') { &format!("[::]{text}") } else { text };
    let first = whole.to_socket_addrs().ok().and_then(Iterator::min);
    first.ok_or_else(|| "write it as HOST:PORT or :PORT".to_owned())
}

/// On Linux it takes IPv4 as well.
pub(super) fn everywhere(port: u16) -> SocketAddr {
    (Ipv6Addr::UNSPECIFIED, port).into()
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub(super) async fn bind(flag: &str, address: SocketAddr) -> Result<TcpListener> {
    let failed = || format!("cannot listen on {address}; {flag} sets another address");
    // A kernel can be built without IPv6.
    let port = address.port();
    let in_ipv4 = (address == everywhere(port)).then(|| (Ipv4Addr::UNSPECIFIED, port).into());
    let addresses: Vec<_> = [address].into_iter().chain(in_ipv4).collect();
    TcpListener::bind(&addresses[..]).await.with_context(failed)
}

/// For a command with no TLS. If its usual port is taken, any other will do.
pub(super) async fn on_loopback(
    flag: &str,
    asked: Option<SocketAddr>,
    usual_port: u16,
) -> Result<TcpListener> {
    let Some(address) = asked else {
        return Ok(TcpListener::bind(&[loopback(usual_port), loopback(0)][..]).await?);
    };
    ensure!(
        address.ip().is_loopback(),
        "{flag} {address}: this command has no TLS, so it serves loopback only"
    );
    bind(flag, address).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_interface_includes_those_of_ipv4() {
        let listener = bind("--listen", parse(":0").unwrap()).await.unwrap();
        std::net::TcpStream::connect(loopback(listener.local_addr().unwrap().port())).unwrap();
    }
}
