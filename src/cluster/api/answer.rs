//! What the API server says becomes the executor's `Answer`.

use kube::core::Status;

use super::call::call;
use crate::{
    cluster::WriteError,
    model::{Code, Refusal},
    rebalance::Answer,
};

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
