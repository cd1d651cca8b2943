//! `/metrics`, `/healthz` and `/readyz`.

mod scrape;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
pub(crate) use scrape::Scrape;
use tokio::net::TcpListener;

/// A role that can be scraped and probed.
pub(crate) trait Exposed: Send + Sync {
    fn describe(&self, scrape: &mut Scrape);

    /// What it is waiting for, until it is ready.
    fn awaited(&self) -> Option<&'static str>;
}

type Roles = Arc<[Arc<dyn Exposed>]>;

pub(crate) async fn serve(listener: TcpListener, roles: Vec<Arc<dyn Exposed>>) -> Result<()> {
    let routes = Router::new()
        .route("/metrics", get(metrics))
        // Every loop shares this thread, and one that ends takes the process with it.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(Roles::from(roles));
    axum::serve(listener, routes).await.context("the HTTP server failed")
}

async fn metrics(State(roles): State<Roles>) -> impl IntoResponse {
    let mut scrape = Scrape::default();
    let version = [([env!("CARGO_PKG_VERSION")], 1.0)];
    scrape.gauges("build_info", "Always 1; the label is the release.", ["version"], version);
    for role in roles.iter() {
        role.describe(&mut scrape);
    }
    match scrape.text() {
        Ok(text) => {
            Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
        }
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

async fn readiness(State(roles): State<Roles>) -> impl IntoResponse {
    match roles.iter().find_map(|role| role.awaited()) {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(awaited) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {awaited}\n")),
    }
}
