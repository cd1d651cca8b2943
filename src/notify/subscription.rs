//! Which notices one receiver wants, and what it is known by.

use std::collections::BTreeSet;

use ring::digest::{SHA256, digest};

use crate::config::{NoticeFormat, NoticeType, ReceiverSettings};

#[derive(Clone, Debug)]
pub(crate) struct Subscription {
    /// A digest of its URL, and one of the rest. With another of either it is a new receiver.
    pub key: String,
    pub format: NoticeFormat,
    types: Option<BTreeSet<NoticeType>>,
    pools: Option<BTreeSet<String>>,
}

impl Subscription {
    pub(crate) fn new(url: &str, settings: &ReceiverSettings) -> Self {
        let ReceiverSettings { format, types, pools, .. } = settings.clone();
        let type_names = types.iter().flatten().map(ToString::to_string);
        let mut wishes: Vec<_> = type_names.chain(pools.iter().flatten().cloned()).collect();
        if format == NoticeFormat::Slack {
            wishes.push("slack".to_owned());
        }
        let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
        Self { key: format!("{}-{:.8}", hash(url), hash(&wishes.join(" "))), format, types, pools }
    }

    pub(super) fn has_the_url_of(&self, key: &str) -> bool {
        self.key.split('-').next() == key.split('-').next()
    }

    pub(super) fn wants_type(&self, kind: NoticeType) -> bool {
        self.types.as_ref().is_none_or(|types| types.contains(&kind))
    }

    pub(super) fn wants_pool(&self, pool: &str) -> bool {
        self.pools.as_ref().is_none_or(|pools| pools.contains(pool))
    }

    /// People have no use for a message about each healthy node.
    pub(super) fn wants_open_nodes(&self) -> bool {
        self.format == NoticeFormat::CloudEvents && self.wants_type(NoticeType::Released)
    }
}
