//! Who may call, on Kubernetes. The API server decides, and its answers are remembered for a while.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
use tonic::{Status, metadata::MetadataMap};

use crate::{
    aggregator::Hub,
    cluster::{AUDIENCE, Cluster, Review},
};

const REMEMBER_YES: Duration = Duration::from_mins(2);
const REMEMBER_NO: Duration = Duration::from_secs(5);
/// Twice the agents of the largest cluster, and as many consumers again.
const MOST_REMEMBERED: usize = 20_000;
const LONGEST_TOKEN: usize = 8192;
/// So that a flood of made-up tokens is not passed on to the API server.
const REVIEWS_AT_ONCE: usize = 16;
const LONGEST_QUEUING: Duration = Duration::from_secs(5);

/// A token's hash, and a verb.
type Question = (Vec<u8>, &'static str);

pub(crate) struct TokenReviews {
    cluster: Cluster,
    hub: Arc<Hub>,
    answers: Mutex<HashMap<Question, (Review, Instant)>>,
    reviews: Semaphore,
}

impl TokenReviews {
    pub(crate) fn new(cluster: Cluster, hub: Arc<Hub>) -> Self {
        Self { cluster, hub, answers: Mutex::default(), reviews: Semaphore::new(REVIEWS_AT_ONCE) }
    }

    /// Returns the node that the caller's token is bound to.
    pub(crate) async fn admit(
        &self,
        call: &MetadataMap,
        verb: &'static str,
    ) -> Result<Option<String>, Status> {
        let header = call.get("authorization").and_then(|value| value.to_str().ok());
        let token = header.and_then(|header| header.split_once(' '));
        let token =
            token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|it| it.1);
        let token = token.filter(|token| (1..=LONGEST_TOKEN).contains(&token.len()));
        let token = token.ok_or_else(|| Status::unauthenticated("the call has no bearer token"))?;
        match self.review(token, verb).await? {
            Review::Allowed { node } => Ok(node),
            Review::Forbidden { user } => Err(Status::permission_denied(format!(
                "{user} may not {verb} reports.partywall.io"
            ))),
            Review::Unauthenticated => Err(Status::unauthenticated(format!(
                "the token is not valid, has expired, or is not for the audience {AUDIENCE}"
            ))),
        }
    }

    async fn review(&self, token: &str, verb: &'static str) -> Result<Review, Status> {
        let question = (digest(&SHA256, token.as_bytes()).as_ref().to_vec(), verb);
        let answers = || self.answers.lock();
        if let Some((review, _)) =
            answers().get(&question).filter(|(_, until)| Instant::now() < *until)
        {
            return Ok(review.clone());
        }
        let turn = timeout(LONGEST_QUEUING, self.reviews.acquire()).await;
        let _turn =
            turn.map_err(|_| Status::unavailable("too many tokens are waiting for review"))?;
        let result = self.cluster.review(token, verb).await;
        self.hub.activity.token_reviews.count(&result);
        let review = result.map_err(|error| {
            tracing::warn!("cannot review a token: {:#}", anyhow::Error::from(error));
            Status::unavailable("the API server could not review the token")
        })?;

        let (mut answers, now) = (answers(), Instant::now());
        if answers.len() >= answers.capacity().min(MOST_REMEMBERED) {
            answers.retain(|_, (_, until)| now < *until);
        }
        let span =
            if matches!(review, Review::Allowed { .. }) { REMEMBER_YES } else { REMEMBER_NO };
        if answers.len() < MOST_REMEMBERED {
            answers.insert(question, (review.clone(), now + span));
        }
        Ok(review)
    }
}
