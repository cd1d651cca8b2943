//! The addresses that roles listen on.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

pub(super) const AGENT_PORT: u16 = 9740;
pub(super) const AGGREGATOR_PORT: u16 = 9741;
pub(super) const GRPC_PORT: u16 = 9742;
/// As many as the aggregator shakes hands with in half the time that an agent waits.
const BACKLOG: u32 = 1024;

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

pub(super) fn bind(flag: &str, address: SocketAddr) -> Result<TcpListener> {
    let failed = || format!("cannot listen on {address}; {flag} sets another address");
    // A kernel can be built without IPv6.
    let port = address.port();
    let in_ipv4 = (address == everywhere(port)).then(|| (Ipv4Addr::UNSPECIFIED, port).into());
    listen(address).or_else(|error| in_ipv4.map_or(Err(error), listen)).with_context(failed)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_interface_includes_those_of_ipv4() {
        let listener = bind("--listen", parse(":0").unwrap()).unwrap();
        std::net::TcpStream::connect(loopback(listener.local_addr().unwrap().port())).unwrap();
    }
}
