//! One call to the API server, and how it can fail.

use std::{
    fmt::Debug,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use anyhow::anyhow;
use kube::{Api, Resource, api::ListParams, core::Status};
use serde::de::DeserializeOwned;

use crate::{
    model::{Code, Refusal},
    rebalance::Answer,
};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) enum WriteError {
    /// The object changed after it was read, so nothing was written.
    Conflict,
    /// It may have been written all the same.
    Failed(anyhow::Error),
}

impl WriteError {
    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is::<Forbidden>())
    }
}

#[derive(Debug, derive_more::Display)]
struct Forbidden(String);

impl From<WriteError> for anyhow::Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Conflict => anyhow!("it had just changed"),
            WriteError::Failed(error) => error,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct WriteCounts([AtomicU64; 3]);

impl WriteCounts {
    pub(crate) fn count<T>(&self, result: &Result<T, WriteError>) {
        let [ok, conflict, error] = &self.0;
        let count = match result {
            Ok(_) => ok,
            Err(WriteError::Conflict) => conflict,
            Err(WriteError::Failed(_)) => error,
        };
        count.fetch_add(1, Relaxed);
    }

    pub(crate) fn by_result(&self) -> impl Iterator<Item = ([&'static str; 1], f64)> {
        let counts = self.0.iter().map(|count| count.load(Relaxed) as f64);
        [["ok"], ["conflict"], ["error"]].into_iter().zip(counts)
    }
}

/// Page by page, so that whole objects never pile up.
pub(crate) async fn list_all<K, T>(
    api: &Api<K>,
    params: ListParams,
    mut project: impl FnMut(K) -> Option<T>,
) -> Result<Vec<T>, WriteError>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let (mut all, mut params) = (Vec::new(), params.limit(500));
    loop {
        let page = call(api.list(&params)).await?;
        all.extend(page.items.into_iter().filter_map(&mut project));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

/// From the API server's cache, which may be a moment behind. Otherwise it can read each object of the
/// kind from etcd before it sends the first page, and for the pods of a large cluster that times out.
pub(crate) async fn list_few<K>(api: &Api<K>, selection: ListParams) -> Result<Vec<K>, WriteError>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    Ok(call(api.list(&selection.match_any())).await?.items)
}

pub(crate) async fn call<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, WriteError> {
    match tokio::time::timeout(TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => Err(WriteError::Conflict),
        Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
            Err(WriteError::Failed(anyhow::Error::msg(Forbidden(status.message))))
        }
        Ok(Err(kube::Error::Api(status))) => Err(WriteError::Failed(anyhow!(status.message))),
        Ok(Err(error)) => Err(WriteError::Failed(error.into())),
        Err(_) => Err(WriteError::Failed(anyhow!("no answer from the API server in {TIMEOUT:?}"))),
    }
}

impl From<WriteError> for Answer {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Conflict => Self::Outdated,
            WriteError::Failed(error) => Self::Unknown(error.root_cause().to_string()),
        }
    }
}

/// In place of a call that was not made, since the read before it failed.
pub(crate) fn unconfirmed(what: &str, error: WriteError) -> Answer {
    let code = if error.is_forbidden() { Code::Forbidden } else { Code::Unconfirmed };
    match error {
        WriteError::Conflict => Answer::Outdated,
        WriteError::Failed(error) => Answer::Denied(Refusal::new(
            code,
            format!("{what} could not be read afresh: {error:#}."),
        )),
    }
}

/// To a call that changes an object which is there.
pub(crate) async fn answer<T>(
    request: impl Future<Output = kube::Result<T>>,
) -> Result<Answer, WriteError> {
    call(async {
        match request.await {
            Err(kube::Error::Api(status)) => denial(&status).ok_or(kube::Error::Api(status)),
            result => result.map(|_| Answer::Done),
        }
    })
    .await
}

/// `None` for a failure after which the pod may be gone all the same.
fn denial(status: &Status) -> Option<Answer> {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let (code, message) = match (status.code, causes.find(|c| c.reason == "DisruptionBudget")) {
        (404 | 409, _) => return Some(Answer::Outdated),
        (429, Some(cause)) => (Code::DisruptionBudget, &cause.message),
        (429, None) => (Code::Throttled, &status.message),
        (500, _) if status.message.contains("more than one PodDisruptionBudget") => {
            (Code::SeveralBudgets, &status.message)
        }
        (403, _) if status.message.contains("exceeded quota") => (Code::Quota, &status.message),
        // A token that has just expired says nothing of the object.
        (401, _) => return None,
        (400..500, _) => (Code::Forbidden, &status.message),
        _ => return None,
    };
    let message = message[..message.floor_char_boundary(300)].trim_end_matches('.');
    Some(Answer::Denied(Refusal::new(code, format!("The API server refused: {message}."))))
}
