//! The status page. It is made here, whole, and a few lines of script fetch it again and patch it in.

mod cluster;

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    Router,
    extract::{self, ConnectInfo, State},
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use maud::{DOCTYPE, Markup, html};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::{
    history::{Excerpt, Exposure, Incident, Period, Query, WorkloadHistory, WorkloadQuery},
    model::text::{clock, count},
    present::{
        Block, Document, Explanation, Headline, Overview, Prices, Tone, history_screen,
        html::{STYLE, text},
        incident_list, incident_screen, node_screen, or_dash, workload_list, workload_screen,
    },
    rebalance::Plan,
};
use cluster::Narrowing;

/// Seconds for which the overview still lists an incident.
const LATELY: i64 = 86_400;
const MOST_WORKLOADS: usize = 100;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
                      img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) trait Shown: Send + Sync {
    /// `None` until the cluster has been read.
    fn overview(&self) -> Option<(Overview, Arc<Plan>)>;

    fn explain(&self, node: &str) -> Option<Explanation>;

    fn history(&self, query: &Query) -> Excerpt;

    fn workload_history(&self, query: &WorkloadQuery) -> WorkloadHistory;

    fn exposures(&self, is_wanted: &dyn Fn(&Exposure) -> bool) -> Vec<Exposure>;
}

/// The page has no login, and names nodes and pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// As from `kubectl port-forward`, which RBAC guards.
    Loopback,
    Everyone,
}

struct Page {
    shown: Arc<dyn Shown>,
    audience: Audience,
    /// Visitors get one thread between them.
    turn: Arc<Mutex<()>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Wanted {
    node: Option<String>,
    pool: Option<String>,
    standing: Option<String>,
    /// Of that node.
    incident: Option<String>,
    history: Option<String>,
    /// As `KIND/NAMESPACE/NAME`.
    workload: Option<String>,
    /// The same, or part of a name, pool, zone, state or cause.
    q: String,
}

pub(crate) fn page(shown: Arc<dyn Shown>, audience: Audience) -> Router {
    let asset =
        |kind, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(answer))
        .route("/page.css", asset("text/css", STYLE))
        .route("/page.js", asset("text/javascript", include_str!("page.js")))
        .route("/idiomorph.js", asset("text/javascript", include_str!("vendor/idiomorph.min.js")))
        .with_state(Arc::new(Page { shown, audience, turn: Arc::default() }))
}

async fn answer(
    State(page): State<Arc<Page>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    extract::Query(wanted): extract::Query<Wanted>,
) -> Response {
    if page.audience == Audience::Loopback && !is_local(peer, &headers) {
        let advice = "This page is served to localhost only. Reach it with kubectl port-forward, \
                      or start the aggregator with --open-page.\n";
        return (StatusCode::FORBIDDEN, advice).into_response();
    }
    let turn = Arc::clone(&page.turn).lock_owned().await;
    let render = move || {
        let _turn = turn;
        render(&*page.shown, &wanted, jiff::Timestamp::now().as_second())
    };
    let Ok((status, markup)) = tokio::task::spawn_blocking(render).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let headers = [(header::CONTENT_SECURITY_POLICY, POLICY), (header::CACHE_CONTROL, "no-store")];
    (status, headers, Html(markup.into_string())).into_response()
}

/// Another site could point a name of its own at loopback, and read the page through a browser.
fn is_local(peer: SocketAddr, headers: &HeaderMap) -> bool {
    let is_no_foreign_name = |host: Authority| {
        host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    let host = headers.get(header::HOST).map(|host| Authority::try_from(host.as_bytes()));
    peer.ip().to_canonical().is_loopback() && host.is_none_or(|it| it.is_ok_and(is_no_foreign_name))
}

/// With its title. The error is what cannot be found.
fn view(shown: &dyn Shown, wanted: &Wanted, now: i64) -> Result<(String, Markup), String> {
    let with_signals = wanted.incident.is_some();
    let query =
        Query { node: wanted.node.clone(), period: Period::EVER, with_signals, ..<_>::default() };
    let since = |since| shown.history(&Query { period: Period::since(since), ..query.clone() });
    let workload = wanted.workload.as_ref().map(|name| name.parse()).transpose()?;
    if let Some(workload) = workload.or_else(|| wanted.q.trim().parse().ok()) {
        let query = WorkloadQuery { workload, period: Period::EVER, pool: None };
        let screen = workload_screen(&shown.workload_history(&query), &query, now);
        return Ok((query.workload.to_string(), screen.html()));
    }
    if let Some(name) = &wanted.node {
        let screen = of_a_node(shown, name, wanted.incident.as_deref(), &since(0).incidents, now)?;
        return Ok((name.clone(), screen.html()));
    }
    let attention = wanted
        .standing
        .as_ref()
        .map(|word| word.parse().map_err(|_| format!("No node is ever {word}")));
    let narrowing = Narrowing {
        pool: wanted.pool.clone(),
        attention: attention.transpose()?,
        words: wanted.q.clone(),
    };
    let workloads = hurt_workloads(shown, &narrowing).html();
    if wanted.history.is_some() {
        let history = history(since(0), &query, &narrowing, now).html();
        return Ok(("History".into(), html! { (history) (workloads) }));
    }
    let Some((overview, plan)) = shown.overview() else {
        return Ok(("Starting".into(), html! { h1 { "Reading the cluster…" } }));
    };
    let title = cluster::headline(&overview);
    let nodes = cluster::render(overview, &plan, since(now - LATELY).incidents, &narrowing, now);
    Ok((title, html! { (nodes) (workloads) }))
}

/// Those that a search finds.
fn hurt_workloads(shown: &dyn Shown, wanted: &Narrowing) -> Document {
    if wanted.words.trim().is_empty() {
        return Document::default();
    }
    let exposures = shown.exposures(&|Exposure { pod, workload, controller, .. }| {
        wanted.finds(&format!("Pod {pod} {workload} {}", or_dash(controller.as_ref())))
    });
    let list = workload_list(&exposures, MOST_WORKLOADS);
    Document::of([Block::section("Workloads that were hurt", "", list)])
}

fn of_a_node(
    shown: &dyn Shown,
    name: &str,
    incident: Option<&str>,
    incidents: &[Incident],
    now: i64,
) -> Result<Document, String> {
    if let Some(id) = incident {
        let incident =
            incidents.iter().find(|it| it.id == id).ok_or("That incident is not on record")?;
        return Ok(incident_screen(incident, now));
    }
    let words = format!("The cluster has no Node {name}");
    match shown.explain(name) {
        Some(explanation) => Ok(node_screen(&explanation, incidents, now)),
        None if incidents.is_empty() => Err(words),
        None => Ok(Document::of([
            Block::Headline(Headline { words, ..<_>::default() }),
            Block::section("Its incidents", "", incident_list(incidents, usize::MAX, now)),
        ])),
    }
}

fn history(mut excerpt: Excerpt, query: &Query, wanted: &Narrowing, now: i64) -> Document {
    let all = excerpt.incidents.len();
    excerpt.incidents.retain(|it| {
        wanted.finds(&format!("{} {} {}", it.node, it.machine(), it.cause_in_words()))
    });
    let found = excerpt.incidents.len();
    let note = if found < all {
        format!("{found} of {} match {}", count(all, "incident"), wanted.words)
    } else {
        String::new()
    };
    let headline =
        Block::Headline(Headline { words: "History".to_owned(), note, ..<_>::default() });
    // That none matches is no proof that there was none.
    if found == 0 && all > 0 {
        return Document::of([headline]);
    }
    let not_stored = Block::Banner(Tone::Warning, excerpt.not_stored.take().unwrap_or_default());
    Document::of(
        [headline, not_stored]
            .into_iter()
            .chain(history_screen(&excerpt, query, &Prices::default(), now).blocks),
    )
}

fn render(shown: &dyn Shown, wanted: &Wanted, now: i64) -> (StatusCode, Markup) {
    let (status, title, body) = match view(shown, wanted, now) {
        Ok((title, body)) => (StatusCode::OK, title, body),
        Err(words) => {
            (StatusCode::NOT_FOUND, "Not found".to_owned(), html! { h1 { (text(&words)) } })
        }
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(&title)) " · partywall" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="page.css";
                script defer src="idiomorph.js" {}
                script type="module" src="page.js" {}
            }
            body {
                header {
                    a.brand href="./" { "partywall" }
                    a href="?history" { "History" }
                    form role="search" action="./" {
                        @if wanted.history.is_some() { input type="hidden" name="history"; }
                        input type="search" name="q" value=(text(&wanted.q)) aria-label="Find nodes and workloads"
                            placeholder="Find by node, workload, pool, zone or cause";
                    }
                    span #updated .muted { "Updated " (clock(now, "%H:%M:%S")) " UTC" }
                }
                p #stale .banner role="alert" hidden { "The aggregator does not answer. This page is out of date." }
                main { (body) }
            }
        }
    };
    (status, page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_under_a_name_of_its_own_is_local() {
        for (peer, host, is) in [
            ("127.0.0.1:5", "localhost:9741", true),
            ("[::ffff:127.0.0.1]:5", "[::1]:80", true),
            ("127.0.0.1:5", "rebound.example:9741", false),
            ("10.0.0.7:5", "localhost:9741", false),
        ] {
            let headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
            assert_eq!(is_local(peer.parse().unwrap(), &headers), is, "{peer} {host}");
        }
    }
}
