//! Anyone can connect to a metrics port, and idle connections must not use up the descriptors that
//! measuring and marking need. So there is a bound, and beyond it the oldest connection is closed.

use std::{collections::VecDeque, convert::Infallible, time::Duration};

use axum::{Router, extract::ConnectInfo, http::Request};
use hyper::{body::Incoming, server::conn::http1};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpListener, task, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

const MOST_CONNECTIONS: usize = 128;

pub(super) async fn serve(listener: TcpListener, routes: Router) -> Infallible {
    let mut connections: VecDeque<AbortOnDropHandle<_>> = VecDeque::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection; will retry");
                connections.pop_front();
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS {
            connections.pop_front();
        }
        let service = routes.clone().map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            request
        });
        let connection = http1::Builder::new()
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));
        connections.push_back(AbortOnDropHandle::new(tokio::spawn(connection)));
        // The one that was closed lets go of its descriptor, and the new one is served.
        task::yield_now().await;
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    use axum::routing::get;

    use super::*;

    #[tokio::test]
    async fn idle_connections_make_way_for_a_scrape_and_are_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, Router::new().route("/", get(async || "alive"))));
        let client = task::spawn_blocking(move || {
            let connect = || TcpStream::connect(address).unwrap();
            let mut idle: Vec<_> = (0..2 * MOST_CONNECTIONS).map(|_| connect()).collect();
            let (mut scrape, mut answer) = (connect(), String::new());
            scrape.write_all(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n").unwrap();
            scrape.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("alive"), "{answer}");
            for closed in &mut idle[..MOST_CONNECTIONS] {
                closed.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
                assert_eq!(closed.read(&mut [0]).unwrap(), 0);
            }
        });
        client.await.unwrap();
    }
}
