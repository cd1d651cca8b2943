//! One receiver: its queue, and the attempts to deliver what is in it, in order.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use ring::digest::{SHA256, digest};
use tokio::{sync::Notify, task::spawn_blocking, time::sleep};
use ureq::{
    Agent,
    http::{StatusCode, header},
};

use super::{notice::Notice, signature::Key};
use crate::{config::ReceiverSettings, http_client};

const MOST_QUEUED: usize = 1000;
const ONE_ATTEMPT: Duration = Duration::from_secs(15);
/// The rests between them add up to between six and twelve minutes.
const MOST_RETRIES: usize = 11;
const LONGEST_REST: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) struct Receiver {
    /// In the config's list.
    place: usize,
    settings: ReceiverSettings,
    queue: Mutex<VecDeque<Arc<Notice>>>,
    /// The one that is being delivered.
    current: Mutex<Option<Arc<Notice>>>,
    has_news: Notify,
    delivered: AtomicU64,
    failed_attempts: AtomicU64,
    dropped: AtomicU64,
}

enum Failure {
    /// It wants no more.
    Gone,
    /// With how long it asks to be left alone.
    Passing(anyhow::Error, Option<Duration>),
}

impl Receiver {
    pub(super) fn new(place: usize, settings: ReceiverSettings) -> Self {
        let [delivered, failed_attempts, dropped] = <_>::default();
        let (queue, current, has_news) = <_>::default();
        Self { place, settings, queue, current, has_news, delivered, failed_attempts, dropped }
    }

    /// It is read for each attempt, since it may be rotated.
    pub(super) fn key(&self) -> Result<Option<Key>> {
        self.settings.secret_file.as_deref().map(Key::read).transpose()
    }

    /// The oldest makes way.
    pub(super) fn enqueue(&self, notice: Arc<Notice>) {
        let mut queue = self.queue();
        if queue.len() == MOST_QUEUED {
            queue.pop_front();
            self.dropped.fetch_add(1, Relaxed);
        }
        queue.push_back(notice);
        self.has_news.notify_one();
    }

    /// Oldest first.
    pub(super) fn undelivered(&self) -> Vec<Arc<Notice>> {
        self.current().iter().chain(self.queue().iter()).cloned().collect()
    }

    /// It tells this receiver from others across a change of the list, and keeps its URL secret.
    pub(super) fn digest(&self) -> String {
        hex::encode(digest(&SHA256, self.settings.url.0.to_string().as_bytes()))
    }

    /// Ends when the receiver has said that it is gone.
    pub(super) async fn keep_sending(&self) {
        let agent = http_client::agent_for(&self.settings.url.0, ONE_ATTEMPT);
        loop {
            let next = self.queue().pop_front();
            self.current().clone_from(&next);
            let Some(notice) = next else {
                self.has_news.notified().await;
                continue;
            };
            if let Err(Failure::Gone) = self.deliver(&agent, &notice).await {
                tracing::error!(
                    receiver = self.name(),
                    "it answers 410, so it gets no more notices"
                );
                return;
            }
        }
    }

    async fn deliver(&self, agent: &Agent, notice: &Notice) -> Result<(), Failure> {
        let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_REST).with_jitter();
        let mut rests = backoff.with_max_times(MOST_RETRIES).build();
        while let Err(failure) = self.attempt(agent, notice).await {
            self.failed_attempts.fetch_add(1, Relaxed);
            let (Failure::Passing(error, asked), Some(rest)) = (&failure, rests.next()) else {
                self.dropped.fetch_add(1, Relaxed);
                tracing::warn!(receiver = self.name(), id = notice.id, "gave up on a notice");
                return Err(failure);
            };
            tracing::warn!(receiver = self.name(), "cannot send a notice; will retry: {error:#}");
            sleep(rest.max(asked.unwrap_or_default().min(LONGEST_REST))).await;
        }
        self.delivered.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn attempt(&self, agent: &Agent, notice: &Notice) -> Result<(), Failure> {
        let passing = |error| Failure::Passing(error, None);
        let (media_type, body) = notice.body(self.settings.format);
        let now = jiff::Timestamp::now().as_second();
        let mut request = (agent.post(&self.settings.url.0))
            .content_type(media_type)
            .header("webhook-id", &notice.id)
            .header("webhook-timestamp", now);
        if let Some(key) = self.key().map_err(passing)? {
            request = request.header("webhook-signature", key.sign(&notice.id, now, &body));
        }
        let sent = spawn_blocking(move || request.send(body)).await;
        let answer = sent.map_err(|error| passing(error.into()))?;
        let answer = answer.map_err(|error| passing(without_the_url(&error)))?;
        match answer.status() {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Failure::Gone),
            status => {
                let asked = answer.headers().get(header::RETRY_AFTER);
                let asked = asked.and_then(|it| it.to_str().ok()?.parse().ok());
                Err(Failure::Passing(
                    anyhow!("it answers {status}"),
                    asked.map(Duration::from_secs),
                ))
            }
        }
    }

    pub(super) fn counts(&self) -> [([String; 2], f64); 3] {
        [
            ("delivered", &self.delivered),
            ("error", &self.failed_attempts),
            ("dropped", &self.dropped),
        ]
        .map(|(result, count)| {
            ([self.place.to_string(), result.into()], count.load(Relaxed) as f64)
        })
    }

    fn name(&self) -> String {
        format!("notify[{}] at {}", self.place, http_client::name_of(&self.settings.url.0))
    }

    fn current(&self) -> MutexGuard<'_, Option<Arc<Notice>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn queue(&self) -> MutexGuard<'_, VecDeque<Arc<Notice>>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn without_the_url(error: &ureq::Error) -> anyhow::Error {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
            anyhow!("its URL is not valid")
        }
        error => anyhow!("{error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{config::Config, rebalance::view::Scope};

    #[test]
    fn a_full_queue_drops_its_oldest_and_counts_it() {
        let config = Config::parse("notify: [{url: 'http://127.0.0.1:9'}]").unwrap();
        let receiver = Receiver::new(0, config.notify[0].clone());
        for second in 0..1003 {
            receiver.enqueue(Arc::new(Notice::of_wide_event(&Scope::Cluster, true, second)));
        }
        assert_eq!((receiver.queue().len(), receiver.dropped.load(Relaxed)), (1000, 3));
        assert!(receiver.queue()[0].id.ends_with("_3"));
    }
}
