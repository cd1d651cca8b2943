//! Which proxy to use, where kubectl decides otherwise than the client library.

use anyhow::{Context, Result};
use hyper::Uri;
use kube::config::Kubeconfig;

use crate::http_client::is_loopback;

/// The `proxy-url` of the context's cluster.
pub(crate) fn stated_in<'a>(kubeconfig: &'a Kubeconfig, context: Option<&str>) -> Option<&'a str> {
    let name = context.or(kubeconfig.current_context.as_deref())?;
    let context = kubeconfig.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster)?;
    cluster.cluster.as_ref()?.proxy_url.as_deref().filter(|url| !url.is_empty())
}

/// `from_environment` has passed `NO_PROXY`, which does not apply to a `stated` one.
pub(crate) fn choose(
    server: &Uri,
    stated: Option<&str>,
    from_environment: Option<&Uri>,
) -> Result<Option<Uri>> {
    let Some(url) = stated.map(str::to_owned).or(from_environment.map(Uri::to_string)) else {
        return Ok(None);
    };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    let proxy: Uri = url.parse().context("the proxy's address is not a URL")?;
    // Another machine cannot reach this one's loopback, where kind and minikube listen.
    if stated.is_none() && is_loopback(server) && !is_loopback(&proxy) {
        return Ok(None);
    }
    Ok(Some(proxy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_needs_no_scheme_and_a_distant_one_is_not_asked_for_loopback() {
        for (server, stated, from_environment, chosen) in [
            ("https://api.example", None, Some("proxy:3128"), Some("http://proxy:3128/")),
            ("https://api.example", Some("socks5://jump:1"), None, Some("socks5://jump:1/")),
            ("https://127.0.0.1:6443", None, Some("http://proxy:3128"), None),
            ("https://[::1]:6443", Some("http://jump:1"), None, Some("http://jump:1/")),
        ] {
            let from_environment = from_environment.map(|url| url.parse().unwrap());
            let proxy = choose(&server.parse().unwrap(), stated, from_environment.as_ref());
            assert_eq!(proxy.unwrap().map(|it| it.to_string()).as_deref(), chosen, "{server}");
        }
    }
}
