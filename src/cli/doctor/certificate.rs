//! Whether the aggregator's certificate is about to expire.

use anyhow::Result;

use crate::{
    cluster::{Cluster, Release},
    model::text::{age, clock},
    present::{Check, Level},
    rpc::validity::Validity,
};

pub(super) async fn check(cluster: &Cluster, release: &Release) -> Result<Option<Check>> {
    let Some(name) = &release.certificate else { return Ok(None) };
    let [chain, ca] = cluster.published_certificate(&release.namespace, name).await?;
    if ca.is_empty() {
        let message = format!("No aggregator has published one in ConfigMap {name}. See its log.");
        return Ok(Some(Level::Warning.of("certificate", message)));
    }
    let validity = Validity::of(chain.as_bytes(), ca.as_bytes())?;
    let now = jiff::Timestamp::now().as_second();
    let end = clock(validity.until, "%Y-%m-%d %H:%M UTC");
    let (level, message) = if validity.until <= now {
        (Level::Failure, format!("It expired on {end}, so agents cannot connect. Renew it."))
    } else if validity.ends_soon(now) {
        let left = age(validity.until - now);
        (Level::Warning, format!("It expires in {left}, on {end}. Renew it before then."))
    } else {
        (Level::Ok, format!("It is valid until {end}."))
    };
    Ok(Some(level.of("certificate", message)))
}
