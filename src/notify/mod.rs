//! Sends notices to the receivers of `notify`. Each has a queue of its own, and nothing waits for one.

mod notice;
mod receiver;
mod signature;

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use anyhow::Result;
use futures::future::{join_all, pending};
pub(crate) use notice::Notice;
use receiver::Receiver;
use serde::{Deserialize, Serialize};

use crate::config::ReceiverSettings;

#[derive(Debug)]
pub(crate) struct Notifier(Vec<Receiver>);

/// What has not been delivered yet, by the digest of its receiver's URL.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outbox {
    receivers: BTreeMap<String, Vec<Arc<Notice>>>,
}

impl Notifier {
    pub(crate) fn new(settings: &[ReceiverSettings]) -> Self {
        Self(settings.iter().enumerate().map(|(at, it)| Receiver::new(at, it.clone())).collect())
    }

    /// A secret that is wrong at the start is a mistake, and no passing state of a rotation.
    pub(crate) fn check_secrets(&self) -> Result<()> {
        self.0.iter().try_for_each(|receiver| receiver.key().map(drop))
    }

    pub(crate) fn send(&self, notice: Notice) {
        let notice = Arc::new(notice);
        self.0.iter().for_each(|receiver| receiver.enqueue(Arc::clone(&notice)));
    }

    pub(crate) fn outbox(&self) -> Outbox {
        Outbox { receivers: self.0.iter().map(|it| (it.digest(), it.undelivered())).collect() }
    }

    pub(crate) fn resume(&self, mut outbox: Outbox) {
        for receiver in &self.0 {
            let notices = outbox.receivers.remove(&receiver.digest()).unwrap_or_default();
            notices.into_iter().for_each(|notice| receiver.enqueue(notice));
        }
    }

    pub(crate) async fn keep_sending(&self) -> Infallible {
        join_all(self.0.iter().map(Receiver::keep_sending)).await;
        pending().await
    }

    /// By the receiver's place in the list, and the result.
    pub(crate) fn counts(&self) -> impl Iterator<Item = ([String; 2], f64)> {
        self.0.iter().flat_map(Receiver::counts)
    }
}
