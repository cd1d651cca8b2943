//! Where notices go.

use std::{fmt, net::IpAddr, path::PathBuf};

use serde::{Deserialize, Deserializer, de};
use ureq::http::Uri;

use super::values::{self, Scalar};

const MOST_RECEIVERS: usize = 16;
const METADATA_HOSTS: [&str; 5] =
    ["metadata", "metadata.google.internal", "fd00:ec2::254", "fd20:ce::254", "100.100.100.200"];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReceiverSettings {
    pub url: ReceiverUrl,
    #[serde(default)]
    pub format: NoticeFormat,
    /// Holds a Standard Webhooks secret, with which each notice is signed.
    pub secret_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum NoticeFormat {
    #[default]
    CloudEvents,
    Slack,
}

/// Its path may be a secret, as Slack's is, so it is never printed.
#[derive(Clone, PartialEq)]
pub(crate) struct ReceiverUrl(pub Uri);

impl fmt::Debug for ReceiverUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.host().unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for ReceiverUrl {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
            let url = text.parse().ok().filter(is_http);
            let url = url.ok_or("this is not a URL that starts with http:// or https://")?;
            if is_for_metadata(&url) {
                return Err("this is a link-local address, or a cloud's metadata service".into());
            }
            Ok(Self(url))
        }))
    }
}

fn is_for_metadata(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']', '.']).to_lowercase();
    match host.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) if address.is_link_local() => true,
        Ok(IpAddr::V6(address)) if address.is_unicast_link_local() => true,
        Ok(address) => METADATA_HOSTS.contains(&&*address.to_string()),
        Err(_) => METADATA_HOSTS.contains(&&*host),
    }
}

pub(super) fn receivers<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<ReceiverSettings>, D::Error> {
    let receivers: Vec<_> = values::section(from)?;
    if receivers.len() > MOST_RECEIVERS {
        return Err(de::Error::custom(format!("there may be up to {MOST_RECEIVERS} receivers")));
    }
    Ok(receivers)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn a_url_that_is_refused_is_not_repeated_and_nor_is_one_that_is_taken() {
        let parse = |url: &str| Config::parse(&format!("notify: [{{url: '{url}/hush'}}]"));
        for url in ["hooks.example", "ftp://a", "http://169.254.0.1", "http://[fe80::1]"] {
            let error = format!("{:#}", parse(url).unwrap_err());
            assert!(error.contains("notify[0].url") && !error.contains("hush"), "{error}");
        }
        assert!(!format!("{:?}", parse("https://hooks.example").unwrap()).contains("hush"));
    }
}
