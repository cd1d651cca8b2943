//! Whether the API server is there, and what time it has. Orders are dated and ended by its clock,
//! since an operator's and the aggregator's may differ.

use anyhow::{Result, ensure};
use hyper::{Request, header};
use jiff::fmt::rfc2822::DateTimeParser;

use super::call::call;
use crate::cluster::Cluster;

impl Cluster {
    /// A read that takes the API server's store as well. Returns its Unix time, if it tells.
    pub(crate) async fn probe(&self) -> Result<Option<i64>> {
        let (status, date) = self.ask_for("/api/v1/nodes?limit=1").await?;
        ensure!(status.is_success(), "it answers {status}");
        Ok(date)
    }

    /// It takes no right, since a refusal has a date too.
    pub(crate) async fn unix_seconds(&self) -> Option<i64> {
        self.ask_for("/version").await.ok()?.1
    }

    async fn ask_for(&self, path: &str) -> Result<(hyper::StatusCode, Option<i64>)> {
        const METADATA: &str =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,*/*";
        let request =
            Request::get(path).header(header::ACCEPT, METADATA).body(Vec::new().into())?;
        let (head, body) = call(self.client.send(request)).await?.into_parts();
        // A connection whose answer is left unread is not used again.
        call(body.collect_bytes()).await?;
        let date = head.headers.get(header::DATE);
        let date = date.and_then(|it| DateTimeParser::new().parse_timestamp(it.as_bytes()).ok());
        Ok((head.status, date.map(jiff::Timestamp::as_second)))
    }
}
