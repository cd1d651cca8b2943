//! Who may call: by a token on Kubernetes, and by a certificate without it.

use strum::IntoStaticStr;
use tonic::{Request, Status, metadata::MetadataMap};

use super::token_reviews::TokenReviews;
use crate::{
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
            Self::Tokens(reviews) => reviews.admit(&caller.metadata, verb.into()).await,
            Self::Certificates => admit_peer(caller, verb).map(Some),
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
