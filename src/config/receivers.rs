//! Where notices go.

use std::{collections::BTreeSet, path::PathBuf};

use serde::{Deserialize, Deserializer, de};
use strum::{Display, EnumString, VariantNames};

use super::{url::ServerUrl, values::Scalar};
use crate::config::values;

const MOST_RECEIVERS: usize = 16;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ReceiverSettings {
    pub url: Option<ServerUrl>,
    /// Holds the URL, in place of `url`.
    pub url_file: Option<PathBuf>,
    #[serde(default)]
    pub format: NoticeFormat,
    /// Holds a Standard Webhooks secret on each line. Each notice is signed with all of them.
    pub secret_file: Option<PathBuf>,
    /// Holds a bearer token.
    pub token_file: Option<PathBuf>,
    /// Trusts the receiver's certificate, in place of the public CAs.
    pub ca_file: Option<PathBuf>,
    /// Only notices of these types.
    pub types: Option<BTreeSet<NoticeType>>,
    /// Only notices that concern these pools.
    pub pools: Option<BTreeSet<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum NoticeFormat {
    #[default]
    CloudEvents,
    Slack,
}

impl ReceiverSettings {
    fn mistake(&self) -> Option<&'static str> {
        if self.url.is_some() == self.url_file.is_some() {
            return Some("needs either url or urlFile");
        }
        let is_a_secret = |path: &str| path.contains("://") || path.starts_with("whsec_");
        let files = [&self.url_file, &self.secret_file, &self.token_file, &self.ca_file];
        if files.into_iter().flatten().filter_map(|path| path.to_str()).any(is_a_secret) {
            return Some("has a URL or a secret where the path of its file belongs");
        }
        if self.types.as_ref().is_some_and(BTreeSet::is_empty) {
            return Some("has an empty list of types; leave the key out to get all");
        }
        if self.pools.as_ref().is_some_and(BTreeSet::is_empty) {
            return Some("has an empty list of pools; leave the key out to get all");
        }
        None
    }
}

impl<'de> Deserialize<'de> for NoticeType {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            let known = text.strip_prefix(Self::PREFIX).unwrap_or(text).parse();
            known.map_err(|_| format!("{text:?} is none of {}", Self::VARIANTS.join(", ")))
        }))
    }
}

pub(super) fn list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<ReceiverSettings>, D::Error> {
    let receivers: Vec<ReceiverSettings> = values::section(from)?;
    if receivers.len() > MOST_RECEIVERS {
        return Err(de::Error::custom(format!("there may be up to {MOST_RECEIVERS} receivers")));
    }
    for (at, receiver) in receivers.iter().enumerate() {
        if let Some(mistake) = receiver.mistake() {
            return Err(de::Error::custom(format!("notify[{at}] {mistake}")));
        }
    }
    Ok(receivers)
}

/// What a notice tells of. The `type` of its event is this, after [`NoticeType::PREFIX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
pub(crate) enum NoticeType {
    #[strum(serialize = "node.quarantined")]
    Quarantined,
    #[strum(serialize = "node.released")]
    Released,
    #[strum(serialize = "node.breached")]
    Breached,
    #[strum(serialize = "node.recovered")]
    Recovered,
    #[strum(serialize = "node.deleted")]
    Deleted,
    #[strum(serialize = "node.drained")]
    Drained,
    #[strum(serialize = "node.overruled")]
    Overruled,
    #[strum(serialize = "node.blocked")]
    Blocked,
    #[strum(serialize = "node.stopped")]
    Stopped,
    #[strum(serialize = "node.handed-over")]
    HandedOver,
    #[strum(serialize = "node.taken-back")]
    TakenBack,
    #[strum(serialize = "pod.moved")]
    PodMoved,
    #[strum(serialize = "pod.resized")]
    PodResized,
    #[strum(serialize = "pool.frozen")]
    Frozen,
    #[strum(serialize = "pool.thawed")]
    Thawed,
    #[strum(serialize = "wide-event.began")]
    WideEventBegan,
    #[strum(serialize = "wide-event.ended")]
    WideEventEnded,
}

impl NoticeType {
    pub(crate) const PREFIX: &str = "io.partywall.";

    pub(crate) fn of_node(is_closed: bool) -> Self {
        if is_closed { Self::Quarantined } else { Self::Released }
    }
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, NoticeType};

    fn error(yaml: &str) -> String {
        format!("{:#}", Config::parse(yaml).unwrap_err())
    }

    #[test]
    fn a_url_that_is_refused_is_not_repeated_and_nor_is_one_that_is_taken() {
        let yaml = |url: &str| format!("notify: [{{url: '{url}/hush'}}]");
        for url in ["hooks.example", "ftp://a", "http://169.254.0.1", "http://[fe80::1]"] {
            let error = error(&yaml(url));
            assert!(error.contains("notify[0].url") && !error.contains("hush"), "{error}");
        }
        assert!(!format!("{:?}", Config::parse(&yaml("https://a")).unwrap()).contains("hush"));
    }

    #[test]
    fn no_slip_of_the_pen_puts_a_url_in_an_error() {
        for yaml in [
            "notify: [{url:https://a/hush}]",
            "notify: [https://a/hush]",
            "notify: [{urlFile: 'https://a/hush'}]",
            "notify: [{urlFile: /a, secretFile: whsec_hush}]",
            "notify: [hooks.example/hush]",
            "notify: https://a/hush",
            "notify: {url: https://a/hush}",
            "notify: [{url: 'https://a/hush'}]\n---\nnotify: [{url: 'https://a/hush2'}]",
            "notify: [{url: 'https://a/x', types: ['https://a/hush']}]",
            "notify: [{format: https://a/hush}]",
            "notify:\n- url:\nhttps://a/hush: 1",
            "https://a/hush",
        ] {
            assert!(!error(yaml).contains("hush"), "{}", error(yaml));
        }
    }

    #[test]
    fn a_receiver_has_one_url_and_types_that_exist() {
        for (receiver, words) in [
            ("{format: slack}", "either url or urlFile"),
            ("{url: 'http://a', urlFile: /a}", "either url or urlFile"),
            ("{urlFile: /a, types: [quarantined]}", "node.quarantined, node.released"),
            ("{urlFile: /a, pools: []}", "empty list of pools"),
        ] {
            let error = error(&format!("notify: [{receiver}]"));
            assert!(error.contains(words), "{error}");
        }
        let both = "notify: [{urlFile: /a, types: [node.released, io.partywall.pod.moved]}]";
        let types = Config::parse(both).unwrap().notify.remove(0).types;
        assert_eq!(types, Some([NoticeType::Released, NoticeType::PodMoved].into()));
    }
}
