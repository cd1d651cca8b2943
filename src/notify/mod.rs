//! Sends notices to the receivers of `notify`. No decision waits for one, and none for another.

mod backoff;
mod format;
mod notice;
mod outbox;
mod receiver;
mod signature;
mod subscription;
mod told;

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use futures::future::{join_all, pending};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, timeout},
};

use crate::{config::Config, model::Moment};
use receiver::Receiver;

pub(crate) use notice::Notice;
pub(crate) use outbox::{Attempt, Due, Outbox, Situation};
pub(crate) use subscription::Subscription;
pub(crate) use told::NodeNotice;

/// Also how late the end of a back-off is noticed.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const READ_THE_URL_EVERY: Duration = Duration::from_secs(5);

/// What the sending needs of the aggregator.
pub(crate) trait Sender {
    fn now(&self) -> Moment;
    /// Only one replica does.
    fn sends_notices(&self) -> bool;
    fn describe(&self, node: &str, told: &NodeNotice) -> Notice;
}

#[derive(Debug, Default)]
pub(crate) struct Notifier {
    cluster_name: Option<String>,
    channels: Vec<Channel>,
    outbox: Mutex<Outbox>,
    changes: watch::Sender<()>,
}

#[derive(Debug)]
struct Channel {
    receiver: watch::Sender<Arc<Receiver>>,
    delivered: AtomicU64,
    failed: AtomicU64,
}

impl Notifier {
    /// A file that is wrong at the start is a mistake, and no passing state of a rotation.
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let channel = |(place, settings)| {
            let receiver = watch::Sender::new(Arc::new(Receiver::open(place, settings)?));
            Ok(Channel { receiver, delivered: 0.into(), failed: 0.into() })
        };
        Ok(Self {
            cluster_name: config.cluster_name.clone(),
            channels: config.notify.iter().enumerate().map(channel).collect::<Result<_>>()?,
            outbox: Mutex::new(Outbox::new(fastrand::u64(..))),
            changes: <_>::default(),
        })
    }

    pub(crate) fn has_receivers(&self) -> bool {
        !self.channels.is_empty()
    }

    pub(crate) fn subscriptions(&self) -> Vec<Subscription> {
        self.channels.iter().map(|it| it.receiver.borrow().subscription.clone()).collect()
    }

    pub(crate) fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock()
    }

    /// Wakes whatever waits for the outbox.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Outbox) -> T) -> T {
        let result = change(&mut self.outbox());
        self.changes.send_replace(());
        result
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// A sentence for each receiver that is failing.
    pub(crate) fn failures(&self) -> Vec<String> {
        let outbox = self.outbox();
        let failure = |channel: &Channel| {
            let receiver = channel.receiver.borrow();
            let why = outbox.failure_of(&receiver.subscription.key)?;
            Some(format!("The receiver {} {why}.", receiver.name()))
        };
        self.channels.iter().filter_map(failure).collect()
    }

    /// By the receiver's place in the list, and the result.
    pub(crate) fn counts(&self) -> Vec<([String; 2], f64)> {
        let mut counts = Vec::new();
        for (place, Channel { receiver, delivered, failed }) in self.channels.iter().enumerate() {
            let dropped = self.outbox().dropped_for(&receiver.borrow().subscription.key);
            for (result, count) in [
                ("delivered", delivered.load(Relaxed)),
                ("error", failed.load(Relaxed)),
                ("dropped", dropped),
            ] {
                counts.push(([place.to_string(), result.to_owned()], count as f64));
            }
        }
        counts
    }

    /// Once to each receiver, whatever it has asked for. Returns its name, or else a sentence.
    pub(crate) async fn send_a_test(&self, now: Moment) -> Vec<Result<String, String>> {
        /// Less than a caller waits.
        const PATIENCE: Duration = Duration::from_secs(8);
        let send = async |channel: &Channel| {
            let (receiver, cluster_name) =
                (Arc::clone(&channel.receiver.borrow()), self.cluster_name.clone());
            let name = receiver.name();
            let attempt = spawn_blocking(move || {
                receiver.attempt(&Notice::test(now), cluster_name.as_deref())
            });
            match timeout(PATIENCE, attempt).await {
                Ok(Ok(Attempt::Delivered)) => Ok(name),
                Ok(Ok(Attempt::Refused(why) | Attempt::Failed(why, _))) => {
                    Err(format!("The receiver {name} {why}."))
                }
                Ok(Err(_)) | Err(_) => {
                    Err(format!("The receiver {name} gives no answer in {PATIENCE:?}."))
                }
            }
        };
        join_all(self.channels.iter().map(send)).await
    }

    pub(crate) async fn keep_sending(&self, sender: &impl Sender) -> Infallible {
        join_all(self.channels.iter().map(|channel| self.keep_sending_to(channel, sender))).await;
        pending().await
    }

    async fn keep_sending_to(&self, channel: &Channel, sender: &impl Sender) -> Infallible {
        let (mut changes, mut url_read) = (self.changes(), Instant::now());
        let mut has_failed = false;
        loop {
            if url_read.elapsed() >= READ_THE_URL_EVERY {
                channel.read_files_again(std::mem::take(&mut has_failed)).await;
                url_read = Instant::now();
            }
            changes.mark_unchanged();
            let receiver = Arc::clone(&channel.receiver.borrow());
            let due = self.outbox().next(&receiver.subscription.key, sender.now());
            match due {
                Some(due) if sender.sends_notices() => {
                    has_failed |= !self.send(channel, receiver, &due, sender).await;
                }
                _ => _ = timeout(LOOK_EVERY, changes.changed()).await,
            }
        }
    }

    /// Returns whether it was delivered.
    async fn send(
        &self,
        channel: &Channel,
        receiver: Arc<Receiver>,
        due: &Due,
        sender: &impl Sender,
    ) -> bool {
        let notice = match due {
            Due::Node(name, told) => Arc::new(sender.describe(name, told)),
            Due::Queued(notice) => Arc::clone(notice),
        };
        let (name, key) = (receiver.name(), receiver.subscription.key.clone());
        let (id, cluster_name) = (notice.id.clone(), self.cluster_name.clone());
        let attempt = spawn_blocking(move || receiver.attempt(&notice, cluster_name.as_deref()));
        let Ok(attempt) = attempt.await else { return false };
        self.change(|outbox| outbox.handle_attempt(&key, due, &attempt, sender.now()));
        match attempt {
            Attempt::Delivered => {
                channel.delivered.fetch_add(1, Relaxed);
                true
            }
            Attempt::Refused(why) | Attempt::Failed(why, _) => {
                channel.failed.fetch_add(1, Relaxed);
                tracing::warn!(receiver = name, id, "a notice was not delivered: it {why}");
                false
            }
        }
    }
}

impl Channel {
    /// After a failure too, since its CA may have been renewed.
    async fn read_files_again(&self, has_failed: bool) {
        let earlier = Arc::clone(&self.receiver.borrow());
        let read = move || (has_failed || earlier.has_a_new_url()).then(|| earlier.open_again());
        if let Ok(Some(Ok(receiver))) = spawn_blocking(read).await {
            self.receiver.send_replace(Arc::new(receiver));
        }
    }
}

#[cfg(test)]
mod tests;
