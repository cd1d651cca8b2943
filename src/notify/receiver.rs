//! One attempt to deliver a notice. It reads files and waits for the network, so it runs aside.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use ureq::{
    Agent, RequestBuilder,
    http::{HeaderValue, StatusCode, header},
    typestate::WithBody,
};

use super::{notice::Notice, outbox::Attempt, signature::Keys, subscription::Subscription};
use crate::{
    config::{NoticeFormat, ReceiverSettings, ServerUrl},
    http_client,
};

const ONE_ATTEMPT: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);

/// As its files stood when it was opened.
#[derive(Debug)]
pub(super) struct Receiver {
    pub subscription: Subscription,
    /// In the config's list.
    place: usize,
    url: ServerUrl,
    settings: ReceiverSettings,
    agent: Agent,
}

impl Receiver {
    /// It fails if any of its files is wrong.
    pub(super) fn open(place: usize, settings: &ReceiverSettings) -> Result<Self> {
        let open = || {
            let url = url_of(settings)?;
            let trusted = http_client::trusted_for(&url.0, settings.ca_file.as_deref(), "caFile")?;
            let agent =
                http_client::settings_for(&url.0, ONE_ATTEMPT, trusted, None).build().into();
            let subscription = Subscription::new(&url.0.to_string(), settings);
            let receiver = Self { subscription, place, url, settings: settings.clone(), agent };
            receiver.request("", "")?;
            anyhow::Ok(receiver)
        };
        open().with_context(|| format!("notify[{place}]"))
    }

    pub(super) fn open_again(&self) -> Result<Self> {
        Self::open(self.place, &self.settings)
    }

    pub(super) fn has_a_new_url(&self) -> bool {
        url_of(&self.settings).is_ok_and(|url| url != self.url)
    }

    pub(super) fn name(&self) -> String {
        format!("notify[{}] at {}", self.place, http_client::name_of(&self.url.0))
    }

    pub(super) fn attempt(&self, notice: &Notice, cluster_name: Option<&str>) -> Attempt {
        let failed = |why| Attempt::Failed(why, Duration::ZERO);
        let (media_type, body) = notice.body(self.settings.format, cluster_name);
        let request = match self.request(&notice.id, &body) {
            Ok(request) => request.content_type(media_type),
            Err(error) => return failed(format!("is sent nothing: {error:#}")),
        };
        let answer = match request.send(body) {
            Ok(answer) => answer,
            Err(ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_)) => {
                return failed("has a URL that is not valid".to_owned());
            }
            Err(error) => return failed(format!("cannot be reached: {error}")),
        };
        match answer.status() {
            status if status.is_success() => Attempt::Delivered,
            StatusCode::GONE => {
                let why = "answers 410, so it gets no more notices until the aggregator restarts";
                Attempt::Failed(why.to_owned(), Duration::MAX)
            }
            status if self.refuses_for_good(status) => {
                Attempt::Refused(format!("answers {status} to {}", notice.kind))
            }
            status => {
                let asked = answer.headers().get(header::RETRY_AFTER);
                let asked = asked.and_then(|it| retry_after(it, Timestamp::now()));
                Attempt::Failed(format!("answers {status}"), asked.unwrap_or_default())
            }
        }
    }

    /// The secrets are read for each attempt, since they may be rotated.
    fn request(&self, id: &str, body: &str) -> Result<RequestBuilder<WithBody>> {
        let now = Timestamp::now().as_second();
        let mut request =
            self.agent.post(&self.url.0).header("webhook-id", id).header("webhook-timestamp", now);
        if let Some(path) = &self.settings.secret_file {
            request = request.header("webhook-signature", Keys::read(path)?.sign(id, now, body));
        }
        if let Some(path) = &self.settings.token_file {
            let token = http_client::read_secret(path, "tokenFile")?;
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        Ok(request)
    }

    /// Elsewhere, 403 and 404 are what an ingress says while a receiver is being deployed.
    fn refuses_for_good(&self, status: StatusCode) -> bool {
        match status.as_u16() {
            400 | 413 | 415 | 422 => true,
            403 | 404 => self.settings.format == NoticeFormat::Slack,
            _ => false,
        }
    }
}

fn url_of(settings: &ReceiverSettings) -> Result<ServerUrl> {
    let Some(path) = &settings.url_file else {
        return settings.url.clone().context("it has no url");
    };
    let url = http_client::read_secret(path, "urlFile")?.parse();
    url.map_err(|why| anyhow!("{} (urlFile): {why}", path.display()))
}

/// It is a number of seconds, or a date.
fn retry_after(header: &HeaderValue, now: Timestamp) -> Option<Duration> {
    let text = header.to_str().ok()?;
    let until_a_date = || {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(now).try_into().ok()
    };
    let wait = text.parse().ok().map(Duration::from_secs).or_else(until_a_date)?;
    Some(wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_waited_out_in_either_form() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let seconds =
            |text| retry_after(&HeaderValue::from_static(text), now).map(|it| it.as_secs());
        assert_eq!(seconds("900"), Some(900));
        assert_eq!(seconds("Tue, 01 Jan 2030 00:05:00 GMT"), Some(300));
        assert_eq!(seconds("Mon, 31 Dec 2029 00:00:00 GMT"), None);
        assert_eq!(seconds("99999999999"), Some(86_400));
    }
}
