//! Where notices go.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};

use super::{url::ServerUrl, values};

const MOST_RECEIVERS: usize = 16;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReceiverSettings {
    pub url: ServerUrl,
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
