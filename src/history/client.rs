//! Range queries that stay within a server's limits, and outlast its bad moments.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    str::FromStr,
    sync::Arc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Deserializer, de};
use tokio_rustls::rustls::crypto::ring;
use ureq::{
    Agent,
    http::{HeaderMap, StatusCode, Uri, header},
    tls::{RootCerts, TlsConfig},
};

use super::{Grid, Labels};

const LARGEST_ANSWER: u64 = 128 << 20;
/// A little over Prometheus's own limit, so that it is the one to give up.
const PATIENCE: Duration = Duration::from_secs(130);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// How Prometheus, Thanos, Mimir and `VictoriaMetrics` say that a query asks for too much.
const TOO_MUCH: [&str; 5] =
    ["too many samples", "maximum resolution", "timed out", "exceeded", "cannot select more"];

#[derive(Clone, Debug)]
pub(crate) struct Endpoint(Uri);

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_fit =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        text.parse().ok().filter(is_fit).map(Self).ok_or("write it like http://localhost:9090")
    }
}

impl Endpoint {
    /// With no password.
    pub(crate) fn name(&self) -> &str {
        self.0.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default()
    }

    fn is_loopback(&self) -> bool {
        let host = self.0.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

#[derive(Debug)]
pub(crate) struct Prometheus {
    agent: Agent,
    endpoint: Endpoint,
    headers: HeaderMap,
    /// It halves whenever the server finds a query too large.
    /// By the step, since queries for labels have their own, and fail for other reasons.
    most_steps: RefCell<BTreeMap<i64, i64>>,
    warnings: RefCell<BTreeSet<String>>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Series {
    #[serde(rename = "metric")]
    pub labels: Labels,
    #[serde(default, rename = "values")]
    pub points: Vec<Point>,
}

/// Unix seconds, and the value then.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(super) struct Point(pub f64, #[serde(deserialize_with = "quoted_number")] pub f64);

fn quoted_number<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    <&str>::deserialize(from)?.parse().map_err(de::Error::custom)
}

impl Series {
    pub(super) fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Matrix,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Series>,
}

enum Failure {
    TooMuch(anyhow::Error),
    /// With how long the server asks to be left alone.
    Passing(anyhow::Error, Option<Duration>),
    Lasting(anyhow::Error),
}

impl Prometheus {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but kube brings it already"
    )]
    pub(crate) fn new(endpoint: Endpoint, headers: HeaderMap) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(ring::default_provider()));
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("partywall/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // The headers may hold secrets, and are for this server only.
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(PATIENCE));
        if endpoint.is_loopback() {
            config = config.proxy(None).accept_encoding("identity");
        }
        let agent = config.build().into();
        Self {
            agent,
            endpoint,
            headers,
            most_steps: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    /// Such as that an answer was partial.
    pub(crate) fn warnings(self) -> BTreeSet<String> {
        self.warnings.into_inner()
    }

    pub(super) fn range(&self, query: &str, grid: Grid) -> Result<Vec<Series>> {
        let mut joined: BTreeMap<Labels, Vec<Point>> = BTreeMap::new();
        let mut left = grid;
        let mut limits = self.most_steps.borrow_mut();
        let most_steps = limits.entry(grid.step).or_insert(u16::MAX.into());
        while let Some(piece) = left.pieces(*most_steps).next() {
            match self.persist(query, piece) {
                Ok(series) => series
                    .into_iter()
                    .for_each(|it| joined.entry(it.labels).or_default().extend(it.points)),
                Err(Failure::TooMuch(_)) if piece.len() > 1 => {
                    *most_steps = piece.len() / 2;
                    continue;
                }
                Err(
                    Failure::TooMuch(error) | Failure::Passing(error, _) | Failure::Lasting(error),
                ) => {
                    return Err(error.context(format!("Prometheus at {}", self.endpoint.name())));
                }
            }
            left.start = piece.end + grid.step;
        }
        Ok(joined.into_iter().map(|(labels, points)| Series { labels, points }).collect())
    }

    fn persist(&self, query: &str, grid: Grid) -> Result<Vec<Series>, Failure> {
        let first = Duration::from_millis(250);
        let mut rests = ExponentialBuilder::new().with_min_delay(first).with_max_times(6).build();
        loop {
            match (self.ask(query, grid), rests.next()) {
                (Err(Failure::Passing(error, asked)), Some(rest)) => {
                    let rest = asked.unwrap_or(rest).min(LONGEST_REST);
                    tracing::warn!(
                        "trying Prometheus again in {rest:?}: {:?}",
                        format!("{error:#}")
                    );
                    thread::sleep(rest);
                }
                (result, _) => return result,
            }
        }
    }

    fn ask(&self, query: &str, Grid { start, end, step }: Grid) -> Result<Vec<Series>, Failure> {
        let url =
            format!("{}/api/v1/query_range", self.endpoint.0.to_string().trim_end_matches('/'));
        let request = self.headers.iter().fold(self.agent.post(url), |it, (k, v)| it.header(k, v));
        let [start, end, step] = [start, end, step].map(|number| number.to_string());
        let form = [("query", query), ("start", &start), ("end", &end), ("step", &step)];
        let mut response = request.send_form(form).map_err(Failure::of_transport)?;
        let status = response.status();
        let rest = response.headers().get(header::RETRY_AFTER);
        let rest = rest.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let body = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let body = body.map_err(Failure::of_transport)?;
        if !status.is_success() {
            return Err(Failure::of_answer(status, &body, rest));
        }
        let answer: Result<Answer> =
            serde_json::from_slice(&body).context("its answer is not that of the query API");
        let Answer { data, warnings } = answer.map_err(Failure::Lasting)?;
        self.warnings.borrow_mut().extend(warnings.into_iter().take(3));
        Ok(data.result)
    }
}

impl Failure {
    fn of_transport(error: ureq::Error) -> Self {
        use ureq::{Error, Timeout};
        match &error {
            Error::BodyExceedsLimit(_) | Error::Timeout(Timeout::Global) => {
                Self::TooMuch(error.into())
            }
            // That is how rustls reports a certificate that is not trusted.
            Error::Io(io) if io.kind() == std::io::ErrorKind::InvalidData => {
                Self::Lasting(error.into())
            }
            Error::Io(_) | Error::Timeout(_) | Error::ConnectionFailed | Error::Protocol(_) => {
                Self::Passing(error.into(), None)
            }
            _ => Self::Lasting(error.into()),
        }
    }

    fn of_answer(status: StatusCode, body: &[u8], rest: Option<Duration>) -> Self {
        #[derive(Deserialize)]
        struct Complaint {
            error: String,
        }
        let complaint = serde_json::from_slice::<Complaint>(body);
        let text =
            complaint.map_or_else(|_| String::from_utf8_lossy(body).into_owned(), |it| it.error);
        let error = |hint: &str| anyhow!("{status}: {:.300}{hint}", text.trim());
        match status.as_u16() {
            401 | 403 => Self::Lasting(error(" (see --bearer-token-file and --header)")),
            300..=399 | 404 | 405 => Self::Lasting(error(" (give the URL under which /api/v1 is)")),
            429 => Self::Passing(error(""), rest),
            code if code == 504 || TOO_MUCH.iter().any(|words| text.contains(words)) => {
                Self::TooMuch(error(""))
            }
            500.. => Self::Passing(error(""), rest),
            _ => Self::Lasting(error("")),
        }
    }
}
