//! How partywall calls a server that an operator has named: Prometheus, Nomad, or a receiver of notices.

use std::{net::IpAddr, sync::Arc, time::Duration};

use tokio_rustls::rustls::crypto::ring;
use ureq::{
    Agent,
    http::Uri,
    tls::{ClientCert, RootCerts, TlsConfig},
};

/// `timeout` is for a whole call. An error status is an answer like any other.
pub(crate) fn agent_for(server: &Uri, timeout: Duration) -> Agent {
    agent_with(server, timeout, RootCerts::PlatformVerifier, None)
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube brings it already")]
pub(crate) fn agent_with(
    server: &Uri,
    timeout: Duration,
    trusted: RootCerts,
    identity: Option<ClientCert>,
) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(trusted)
        .client_cert(identity)
        .unversioned_rustls_crypto_provider(Arc::new(ring::default_provider()));
    let mut config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("partywall/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // The headers may hold secrets, and are for this server only.
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(timeout));
    if is_loopback(server) {
        config = config.proxy(None).accept_encoding("identity");
    }
    config.build().into()
}

/// Its host and port, with no password.
pub(crate) fn name_of(server: &Uri) -> &str {
    server.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default()
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
