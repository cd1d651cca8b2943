//! Range queries that stay within a server's limits, and outlast its bad moments.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use serde::{Deserialize, Deserializer, de};
use ureq::{
    Agent,
    http::{HeaderMap, StatusCode, Uri, header},
};

use super::{Grid, page_size::PageSize, search::Labels};
use crate::http_client;

const LARGEST_ANSWER: u64 = 128 << 20;
/// In a row. The rests between them add up to about a minute.
const MOST_RETRIES: usize = 10;
/// Each takes the whole of the timeout.
const MOST_SILENCES: usize = 3;
const MOST_WARNINGS: usize = 10;
const LONGEST_REST: Duration = Duration::from_secs(30);
/// How Prometheus, Thanos, Mimir and `VictoriaMetrics` say that a query asks for too much.
const TOO_MUCH: [&str; 4] =
    ["too many samples", "maximum resolution", "exceeded", "cannot select more"];
const TOO_SLOW: [&str; 3] = ["timed out", "deadline exceeded", "timeout exceeded"];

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
        http_client::name_of(&self.0)
    }
}

#[derive(Debug)]
pub(crate) struct Prometheus {
    agent: Agent,
    endpoint: Endpoint,
    headers: HeaderMap,
    /// By the step, since queries for labels have their own, and fail for other reasons.
    page_sizes: RefCell<BTreeMap<i64, PageSize>>,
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
#[serde(rename_all = "camelCase")]
struct Answer {
    data: Matrix,
    #[serde(default)]
    warnings: Vec<String>,
    /// `VictoriaMetrics` says so when a storage node is away.
    #[serde(default)]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Series>,
}

enum Failure {
    TooMuch(anyhow::Error),
    /// The server, or a gateway before it, gave up.
    TooSlow(anyhow::Error),
    /// There was no answer in time.
    Silent,
    /// With how long the server asks to be left alone.
    Passing(anyhow::Error, Option<Duration>),
    Lasting(anyhow::Error),
}

impl Prometheus {
    pub(crate) fn new(endpoint: Endpoint, headers: HeaderMap, timeout: Duration) -> Self {
        Self {
            agent: http_client::agent_for(&endpoint.0, timeout),
            endpoint,
            headers,
            page_sizes: RefCell::default(),
            warnings: RefCell::default(),
        }
    }

    /// Each says that some data may be missing.
    pub(crate) fn warnings(self) -> BTreeSet<String> {
        self.warnings.into_inner()
    }

    pub(super) fn range(&self, query: &str, grid: Grid) -> Result<Vec<Series>> {
        let mut joined: BTreeMap<Labels, Vec<Point>> = BTreeMap::new();
        let mut left = grid;
        while left.start <= left.end {
            let (piece, series) = self
                .first_piece(query, left)
                .with_context(|| format!("Prometheus at {}", self.endpoint.name()))?;
            for Series { labels, points } in series {
                joined.entry(labels).or_default().extend(points);
            }
            left.start = piece.end + grid.step;
        }
        Ok(joined.into_iter().map(|(labels, points)| Series { labels, points }).collect())
    }

    /// As much of `grid` as the server will give at once.
    fn first_piece(&self, query: &str, grid: Grid) -> Result<(Grid, Vec<Series>)> {
        let mut sizes = self.page_sizes.borrow_mut();
        let size = sizes.entry(grid.step).or_default();
        let mut rests = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_delay(Duration::from_secs(10))
            .with_max_times(MOST_RETRIES)
            .build();
        let mut silences = 0;
        loop {
            let piece = grid.pieces(size.steps).next().unwrap_or(grid);
            let (error, asked_rest) = match self.ask(query, piece) {
                Ok(series) => {
                    size.handle_answer();
                    return Ok((piece, series));
                }
                Err(Failure::TooMuch(_)) if piece.len() > 1 => {
                    size.handle_too_much(piece.len());
                    continue;
                }
                Err(Failure::TooMuch(error) | Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(error, asked_rest)) => (error, asked_rest),
                Err(Failure::TooSlow(error)) => {
                    size.handle_timeout(piece.len());
                    (error, None)
                }
                Err(Failure::Silent) => {
                    silences += 1;
                    ensure!(
                        silences < MOST_SILENCES,
                        "no answer within --timeout, {silences} times"
                    );
                    size.handle_timeout(piece.len());
                    (anyhow!("no answer within --timeout"), None)
                }
            };
            let Some(rest) = rests.next() else { return Err(error) };
            let rest = asked_rest.unwrap_or(rest).min(LONGEST_REST);
            tracing::warn!("trying Prometheus again in {rest:?}: {:?}", format!("{error:#}"));
            thread::sleep(rest);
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
        let Answer { data, mut warnings, is_partial } = answer.map_err(Failure::Lasting)?;
        if is_partial {
            warnings.push("an answer was partial".to_owned());
        }
        let mut kept = self.warnings.borrow_mut();
        let room = MOST_WARNINGS - kept.len();
        kept.extend(warnings.iter().take(room).map(|warning| format!("{warning:.300}")));
        Ok(data.result)
    }
}

impl Failure {
    fn of_transport(error: ureq::Error) -> Self {
        use ureq::{Error, Timeout};
        match &error {
            Error::BodyExceedsLimit(_) => Self::TooMuch(error.into()),
            Error::Timeout(Timeout::Global) => Self::Silent,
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
        let says = |any_of: &[&str]| any_of.iter().any(|words| text.contains(words));
        match status.as_u16() {
            401 | 403 => Self::Lasting(error(" (see --bearer-token-file and --header)")),
            300..=399 | 404 | 405 => Self::Lasting(error(" (give the URL under which /api/v1 is)")),
            429 => Self::Passing(error(""), rest),
            code if code == 504 || says(&TOO_SLOW) => Self::TooSlow(error("")),
            _ if says(&TOO_MUCH) => Self::TooMuch(error("")),
            500.. => Self::Passing(error(""), rest),
            _ => Self::Lasting(error("")),
        }
    }
}
