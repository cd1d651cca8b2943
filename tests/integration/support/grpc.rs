//! A gRPC client that a test drives by hand, for what grpcurl cannot do: hold calls open, or not read.

use std::{fs, path::Path, sync::LazyLock};

use futures::{StreamExt, channel::mpsc};
use partywall::v1::{
    self, ingest_service_client::IngestServiceClient, query_service_client::QueryServiceClient,
    watch_response::Item,
};
use tokio::runtime::{Builder, Runtime};
use tonic::{
    Code, Request, Streaming,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

/// Runs on a thread of its own, so that pings are answered while a test waits.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    std::thread::spawn(|| RUNTIME.block_on(std::future::pending::<()>()));
    Builder::new_current_thread().enable_all().build().unwrap()
});

/// Each call has a connection of its own.
pub(crate) struct Grpc {
    pub endpoint: Endpoint,
    token: String,
}

pub(crate) struct Watch(pub Streaming<v1::WatchResponse>);

pub(crate) struct Reports {
    node: String,
    queue: mpsc::UnboundedSender<v1::StreamReportsRequest>,
    _answers: Streaming<v1::StreamReportsResponse>,
}

impl Grpc {
    pub(crate) fn plaintext(address: &str) -> Self {
        let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
        // The least that HTTP/2 starts with, so that little fills it.
        Self { endpoint: endpoint.initial_stream_window_size(65_535), token: String::new() }
    }

    pub(crate) fn secure(address: &str, name: &str, ca: &Path, token: &str) -> Self {
        let trusted = Certificate::from_pem(fs::read(ca).unwrap());
        let tls = ClientTlsConfig::new().ca_certificate(trusted).domain_name(name);
        let endpoint = Endpoint::from_shared(format!("https://{address}")).unwrap();
        let endpoint = endpoint.initial_stream_window_size(65_535).tls_config(tls).unwrap();
        Self { endpoint, token: token.to_owned() }
    }

    pub(crate) fn watch(&self, filter: v1::WatchRequest) -> Result<Watch, Code> {
        let mut client = QueryServiceClient::new(self.channel());
        let answer = RUNTIME.block_on(client.watch(self.request(filter)));
        answer.map(|answer| Watch(answer.into_inner())).map_err(|status| status.code())
    }

    pub(crate) fn reports(&self, node: &str, first: v1::Report) -> Result<Reports, Code> {
        let (queue, requests) = mpsc::unbounded();
        queue.unbounded_send(request(node, first)).unwrap();
        let mut client = IngestServiceClient::new(self.channel());
        let answer = RUNTIME.block_on(client.stream_reports(self.request(requests)));
        let answers = answer.map_err(|status| status.code())?.into_inner();
        Ok(Reports { node: node.to_owned(), queue, _answers: answers })
    }

    fn channel(&self) -> Channel {
        RUNTIME.block_on(self.endpoint.connect()).unwrap()
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let header = format!("Bearer {}", self.token);
        request.metadata_mut().insert("authorization", header.trim().parse().unwrap());
        request
    }
}

impl Iterator for Watch {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let next = async { tokio::time::timeout(super::PATIENCE, self.0.next()).await };
        RUNTIME.block_on(next).expect("gave up waiting for a change")?.unwrap().item
    }
}

impl Reports {
    pub(crate) fn send(&self, report: v1::Report) {
        self.queue.unbounded_send(request(&self.node, report)).unwrap();
    }
}

fn request(node: &str, report: v1::Report) -> v1::StreamReportsRequest {
    v1::StreamReportsRequest { node: node.to_owned(), report: Some(report), ..<_>::default() }
}

pub(crate) fn ok_report() -> v1::Report {
    v1::Report { state: v1::State::Ok.into(), ..v1::Report::default() }
}
