//! `/metrics`, `/healthz`, `/readyz` and the status page.

mod page;
mod scrape;
mod server;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use tokio::net::TcpListener;

pub(crate) use page::{Audience, Shown, page};
pub(crate) use scrape::{Exposed, Scrape};

type Roles = Arc<[Arc<dyn Exposed>]>;

pub(crate) async fn serve(
    listener: TcpListener,
    roles: Vec<Arc<dyn Exposed>>,
    page: Router,
) -> Infallible {
    let routes = Router::new()
        .route("/metrics", get(metrics))
        // Every loop shares this thread, and one that ends takes the process with it.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(Roles::from(roles))
        .merge(page);
    server::serve(listener, routes).await
}

async fn metrics(State(roles): State<Roles>) -> impl IntoResponse {
    match Scrape::of(&roles).text() {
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
