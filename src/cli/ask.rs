//! Asking a running aggregator.

use anyhow::{Result, anyhow};

use super::{credentials::CredentialArgs, listen};
use crate::rpc::client::{Queries, Target};

#[derive(Debug, clap::Args)]
pub(super) struct AggregatorArg {
    /// Ask a running aggregator; on loopback that is plaintext, unless credentials are given
    #[arg(long, value_name = "HOST:PORT")]
    #[arg(default_value_t = listen::loopback(listen::GRPC_PORT).into())]
    aggregator: Target,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl AggregatorArg {
    /// Tries each replica in turn.
    pub(super) async fn ask<T>(
        &self,
        what: &str,
        plaintext: bool,
        query: impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        let mut failure = anyhow!("it has no address");
        for address in self.aggregator.resolve().await? {
            let is_plain = plaintext || address.ip().is_loopback() && !self.credentials.are_given();
            let credentials =
                (!is_plain).then(|| self.credentials.for_host(self.aggregator.host()));
            match async { query(&mut Queries::connect(address, credentials.as_ref()).await?).await }
                .await
            {
                Ok(answer) => return Ok(answer),
                Err(error) => failure = error,
            }
        }
        Err(failure.context(format!("no {what} from the aggregator at {}", self.aggregator)))
    }
}
