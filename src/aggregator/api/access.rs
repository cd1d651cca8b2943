//! Who may call: by a token on Kubernetes, and by a certificate without it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use strum::IntoStaticStr;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
use tonic::{Code, Request, Status, metadata::MetadataMap};

use crate::{
    aggregator::Hub,
    cluster::{AUDIENCE, Cluster, Permission, Review},
    model::text::utc,
    rpc::peer::{Group, Peer},
};

pub(crate) enum Access {
    Tokens(Box<TokenReviews>),
    Certificates,
}

/// As RBAC names them.
#[derive(Clone, Copy, Debug, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    /// To report.
    Create,
    Get,
    List,
    Watch,
    /// To give orders.
    Update,
}

/// What a call shows of who makes it.
pub(crate) struct Caller {
    metadata: MetadataMap,
    certificate: Option<Vec<u8>>,
}

impl Caller {
    pub(crate) fn of<T>(call: &Request<T>) -> Self {
        let certificate = call.peer_certs().and_then(|chain| Some(chain.first()?.to_vec()));
        Self { metadata: call.metadata().clone(), certificate }
    }

    pub(crate) fn peer(&self) -> Option<Peer> {
        self.certificate.as_deref().and_then(Peer::of)
    }
}

impl Access {
    /// Returns the name in the certificate, or the node that the token is bound to.
    pub(crate) async fn admit(
        &self,
        caller: &Caller,
        verb: Verb,
    ) -> Result<Option<String>, Status> {
        match self {
            Self::Tokens(reviews) => {
                reviews.admit(&caller.metadata, Permission::Reports(verb.into())).await
            }
            Self::Certificates => admit_peer(caller, verb).map(Some),
        }
    }

    /// As `admit`, or else by the right to list the pods of `namespace`.
    pub(crate) async fn admit_an_owner(
        &self,
        caller: &Caller,
        verb: Verb,
        namespace: &str,
    ) -> Result<(), Status> {
        match (self.admit(caller, verb).await, self) {
            (Err(status), Self::Tokens(reviews)) if status.code() == Code::PermissionDenied => {
                reviews
                    .admit(&caller.metadata, Permission::PodsOf(namespace.to_owned()))
                    .await
                    .map(drop)
            }
            (result, _) => result.map(drop),
        }
    }

    pub(crate) fn proof(&self) -> &'static str {
        match self {
            Self::Tokens(_) => "token",
            Self::Certificates => "certificate",
        }
    }
}

fn admit_peer(caller: &Caller, verb: Verb) -> Result<String, Status> {
    let Some(peer) = caller.peer() else {
        return Err(Status::unauthenticated("the certificate must have one common name"));
    };
    if peer.validity.has_expired(jiff::Timestamp::now().as_second()) {
        let (name, end) = (peer.name, utc(peer.validity.until));
        return Err(Status::unauthenticated(format!(
            "the certificate of {name} has expired, at {end}"
        )));
    }
    let allowed: &[Group] = match verb {
        Verb::Create => &[Group::Hosts],
        Verb::Get | Verb::List | Verb::Watch => &[Group::Readers, Group::Operators],
        Verb::Update => &[Group::Operators],
    };
    if !allowed.iter().any(|group| peer.groups.contains(group)) {
        let (name, group) = (peer.name, allowed[0]);
        return Err(Status::permission_denied(format!(
            "the certificate of {name} lacks O={group}"
        )));
    }
    Ok(peer.name)
}

const REMEMBER_YES: Duration = Duration::from_mins(2);
const REMEMBER_NO: Duration = Duration::from_secs(5);
/// Twice the agents of the largest cluster, and as many consumers again.
const MOST_REMEMBERED: usize = 20_000;
const LONGEST_TOKEN: usize = 8192;
/// So that a flood of made-up tokens is not passed on to the API server.
const REVIEWS_AT_ONCE: usize = 16;
const LONGEST_QUEUING: Duration = Duration::from_secs(5);

/// With a token's hash.
type Question = (Vec<u8>, Permission);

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
        permission: Permission,
    ) -> Result<Option<String>, Status> {
        let header = call.get("authorization").and_then(|value| value.to_str().ok());
        let token = header.and_then(|header| header.split_once(' '));
        let token =
            token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|it| it.1);
        let token = token.filter(|token| (1..=LONGEST_TOKEN).contains(&token.len()));
        let token = token.ok_or_else(|| Status::unauthenticated("the call has no bearer token"))?;
        match self.review(token, &permission).await? {
            Review::Allowed { node } => Ok(node),
            Review::Forbidden { user } => {
                Err(Status::permission_denied(format!("{user} may not {permission}")))
            }
            Review::Unauthenticated => Err(Status::unauthenticated(format!(
                "the token is not valid, has expired, or is not for the audience {AUDIENCE}"
            ))),
        }
    }

    async fn review(&self, token: &str, permission: &Permission) -> Result<Review, Status> {
        let question = (digest(&SHA256, token.as_bytes()).as_ref().to_vec(), permission.clone());
        let answers = || self.answers.lock();
        if let Some((review, _)) =
            answers().get(&question).filter(|(_, until)| Instant::now() < *until)
        {
            return Ok(review.clone());
        }
        let turn = timeout(LONGEST_QUEUING, self.reviews.acquire()).await;
        let _turn =
            turn.map_err(|_| Status::unavailable("too many tokens are waiting for review"))?;
        let result = self.cluster.review(token, permission).await;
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
