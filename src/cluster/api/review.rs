//! Asking the API server whose a token is, and what its holder may do.

use k8s_openapi::api::{authentication::v1::TokenReview, authorization::v1::SubjectAccessReview};
use kube::Api;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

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

#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
pub(crate) enum Permission {
    /// With a verb. The resource exists for RBAC alone.
    #[display("{_0} reports.partywall.io")]
    Reports(&'static str),
    #[display("list the pods of namespace {_0}")]
    PodsOf(String),
}

impl Cluster {
    pub(crate) async fn review(
        &self,
        token: &str,
        permission: &Permission,
    ) -> Result<Review, WriteError> {
        let spec = json!({ "token": token, "audiences": [AUDIENCE] });
        let review: TokenReview = from_spec(&spec)?;
        let status =
            Self::swap(&Api::all(self.client.clone()), &review).await?.status.unwrap_or_default();
        let is_for_us = status.audiences.iter().flatten().any(|audience| audience == AUDIENCE);
        let user = match status.user {
            Some(user) if status.authenticated == Some(true) && is_for_us => user,
            _ => return Ok(Review::Unauthenticated),
        };
        let node = user.extra.as_ref().and_then(|extra| extra.get(NODE_NAME)?.first().cloned());
        let attributes = match permission {
            Permission::Reports(verb) => {
                json!({ "group": "partywall.io", "resource": "reports", "verb": verb })
            }
            Permission::PodsOf(namespace) => {
                json!({ "namespace": namespace, "resource": "pods", "verb": "list" })
            }
        };
        let spec = json!({
            "user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra,
            "resourceAttributes": attributes,
        });
        Ok(if self.allows(&spec).await? {
            Review::Allowed { node }
        } else {
            Review::Forbidden { user: user.username.unwrap_or_default() }
        })
    }

    pub(crate) async fn allows(&self, spec: &Value) -> Result<bool, WriteError> {
        let review: SubjectAccessReview = from_spec(spec)?;
        let status = Self::swap(&Api::all(self.client.clone()), &review).await?.status;
        Ok(status.is_some_and(|status| status.allowed))
    }
}

fn from_spec<K: DeserializeOwned>(spec: &Value) -> Result<K, WriteError> {
    serde_json::from_value(json!({ "spec": spec })).map_err(|it| WriteError::Failed(it.into()))
}
