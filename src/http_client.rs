//! How partywall calls a server that an operator has named: Prometheus, Nomad, or a receiver of notices.

use std::{net::IpAddr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use tokio_rustls::rustls::crypto::ring;
use ureq::{
    Agent, Proxy,
    config::ConfigBuilder,
    http::Uri,
    tls::{Certificate, ClientCert, PemItem, RootCerts, TlsConfig, parse_pem},
    typestate::AgentScope,
};

use crate::config::read_text;

/// `timeout` is for a whole call. An error status is an answer like any other.
pub(crate) fn agent_for(server: &Uri, timeout: Duration) -> Agent {
    settings_for(server, timeout, RootCerts::PlatformVerifier, None).build().into()
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but kube brings it already")]
pub(crate) fn settings_for(
    server: &Uri,
    timeout: Duration,
    trusted: RootCerts,
    identity: Option<ClientCert>,
) -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(trusted)
        .client_cert(identity)
        .unversioned_rustls_crypto_provider(Arc::new(ring::default_provider()));
    let settings = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("partywall/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // The headers may hold secrets, and are for this server only.
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(timeout));
    if is_loopback(server) {
        return settings.proxy(None).accept_encoding("identity");
    }
    settings.proxy(proxy_for(server, &Matcher::from_env()))
}

/// As curl chooses it. The library's own choice ignores the scheme, subdomains and address ranges.
fn proxy_for(server: &Uri, rules: &Matcher) -> Option<Proxy> {
    let chosen = rules.intercept(server)?;
    let (scheme, address) = (chosen.uri().scheme_str()?, chosen.uri().authority()?);
    let password = chosen.basic_auth().and_then(user_and_password);
    let password = password.map(|it| format!("{it}@")).unwrap_or_default();
    Proxy::new(&format!("{scheme}://{password}{address}")).ok()
}

fn user_and_password(header: &ureq::http::HeaderValue) -> Option<String> {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let encoded = header.to_str().ok()?.strip_prefix("Basic ")?;
    String::from_utf8(STANDARD.decode(encoded).ok()?).ok()
}

/// `key` is the config key of `ca_file`. Without that file it is the system's CAs, which must exist.
pub(crate) fn trusted_for(server: &Uri, ca_file: Option<&Path>, key: &str) -> Result<RootCerts> {
    if let Some(path) = ca_file {
        return Ok(RootCerts::new_with_certs(&read_certificates(path, key)?));
    }
    #[cfg(target_os = "linux")]
    ensure!(
        server.scheme_str() != Some("https")
            || !rustls_native_certs::load_native_certs().certs.is_empty(),
        "this system has no CAs to trust {} by; install ca-certificates, or set {key}",
        name_of(server)
    );
    #[cfg(not(target_os = "linux"))]
    let _ = server;
    Ok(RootCerts::PlatformVerifier)
}

pub(crate) fn read_certificates(path: &Path, key: &str) -> Result<Vec<Certificate<'static>>> {
    let text = read_text(path, key)?;
    let all = parse_pem(text.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let all: Vec<_> = all.collect();
    ensure!(!all.is_empty(), "{} ({key}) has no certificate in PEM", path.display());
    Ok(all)
}

/// A token or a URL. No error shows any of the file.
pub(crate) fn read_secret(path: &Path, key: &str) -> Result<String> {
    let text = read_text(path, key)?;
    let word = Some(text.trim().to_owned())
        .filter(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic()));
    word.with_context(|| format!("{} ({key}) must hold one word, and no more", path.display()))
}

/// Its host and port, with no password.
pub(crate) fn name_of(server: &Uri) -> &str {
    server.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default()
}

pub(crate) fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_for_https_takes_no_plain_call_and_none_that_no_proxy_covers() {
        let rules = Matcher::builder().https("ada:pw@proxy:3128").no("corp.example,10.0.0.0/8");
        let rules = rules.build();
        let proxy = |url: &str| proxy_for(&url.parse().unwrap(), &rules);
        let chosen = proxy("https://hooks.example/x").unwrap();
        assert_eq!((chosen.host(), chosen.port()), ("proxy", 3128));
        assert_eq!((chosen.username(), chosen.password()), (Some("ada"), Some("pw")));
        for direct in ["http://nomad:4646", "https://nomad.corp.example", "https://10.1.2.3"] {
            assert!(proxy(direct).is_none(), "{direct}");
        }
    }
}
