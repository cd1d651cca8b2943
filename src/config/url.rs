//! The address of a server that partywall calls.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Deserializer};
use ureq::http::Uri;

use super::values::Scalar;

const METADATA_HOSTS: [&str; 5] =
    ["metadata", "metadata.google.internal", "fd00:ec2::254", "fd20:ce::254", "100.100.100.200"];

/// Its path may be a secret, as Slack's is, so it is never printed.
#[derive(Clone, PartialEq)]
pub(crate) struct ServerUrl(pub Uri);

impl fmt::Debug for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.host().unwrap_or_default())
    }
}

impl FromStr for ServerUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_http = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = text.parse().ok().filter(is_http);
        let url = url.ok_or("this is not a URL that starts with http:// or https://")?;
        if is_for_metadata(&url) {
            return Err("this is a link-local address, or a cloud's metadata service".into());
        }
        Ok(Self(url))
    }
}

impl<'de> Deserialize<'de> for ServerUrl {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(Self::from_str))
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
