//! Asking the API server whose a token is, and what its holder may do.

use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::Api;

use crate::cluster::{Cluster, WriteError};

/// A token for any other audience could be used against the API server by whoever received it.
pub(crate) const AUDIENCE: &str = "partywall";
const NODE_NAME: &str = "authentication.kubernetes.io/node-name";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Review {
    Unauthenticated,
    Forbidden {
        user: String,
    },
    /// With the node that the token is bound to.
    Allowed {
        node: Option<String>,
    },
}

impl Cluster {
    /// `verb` is on `reports.partywall.io`, which exists for RBAC alone.
    pub(crate) async fn review(&self, token: &str, verb: &str) -> Result<Review, WriteError> {
        let spec = TokenReviewSpec {
            token: token.to_owned().into(),
            audiences: Some(vec![AUDIENCE.to_owned()]),
        };
        let review = TokenReview { spec, ..TokenReview::default() };
        let status =
            Self::swap(&Api::all(self.client.clone()), &review).await?.status.unwrap_or_default();
        let is_for_us = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
        let Some(user) = status.user.filter(|_| status.authenticated == Some(true) && is_for_us)
        else {
            return Ok(Review::Unauthenticated);
        };
        let node = user.extra.as_ref().and_then(|extra| extra.get(NODE_NAME)?.first().cloned());
        let resource_attributes = Some(ResourceAttributes {
            group: Some("partywall.io".to_owned()),
            resource: Some("reports".to_owned()),
            verb: Some(verb.to_owned()),
            ..ResourceAttributes::default()
        });
        let spec = SubjectAccessReviewSpec {
            user: user.username.clone(),
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes,
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let status = Self::swap(&Api::all(self.client.clone()), &review).await?.status;
        Ok(if status.is_some_and(|status| status.allowed) {
            Review::Allowed { node }
        } else {
            Review::Forbidden { user: user.username.unwrap_or_default() }
        })
    }
}
