//! Asking a running aggregator: the one that is named, or else the cluster's, or else `local`'s.

use anyhow::{Context, Result, anyhow, bail};

use super::{args::Globals, credentials::CredentialArgs, listen};
use crate::{
    cluster::{Cluster, Locator, Replica},
    config::read_text,
    rpc::{
        CredentialFiles, Credentials,
        client::{Queries, Route, Target},
    },
};

#[derive(Debug, clap::Args)]
pub(super) struct AggregatorArg {
    /// Ask this aggregator; on loopback that is plaintext, unless credentials are given
    /// [default: the kubeconfig's cluster's, or else that of `partywall local`]
    #[arg(long, env = "PARTYWALL_AGGREGATOR", value_name = "HOST:PORT")]
    aggregator: Option<Target>,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl AggregatorArg {
    pub(super) fn is_given(&self) -> bool {
        self.aggregator.is_some()
    }

    /// Only a standalone aggregator takes one.
    pub(super) fn has_a_certificate(&self) -> bool {
        self.credentials.tls_dir.is_some()
    }

    pub(super) async fn ask<T>(
        &self,
        globals: &Globals,
        query: impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        if let Some(target) = &self.aggregator {
            return self.ask_at(target, globals, &query).await;
        }
        let (locator, local) = (&globals.locator, listen::loopback(listen::GRPC_PORT).into());
        if self.has_a_certificate() {
            return self.ask_at(&local, globals, &query).await;
        }
        let absence = match Cluster::connect(locator).await {
            Ok(cluster) => match cluster.replicas().await? {
                replicas if replicas.is_empty() => anyhow!(no_aggregator(globals)),
                replicas => return self.ask_one_of(&cluster, &replicas, &query).await,
            },
            Err(error) if locator.is_given() || Locator::finds_a_kubeconfig() => error,
            Err(_) => anyhow!("there is no kubeconfig"),
        };
        if locator.is_given() {
            return Err(absence);
        }
        self.ask_at(&local, globals, &query).await.context(absence)
    }

    /// Never `local`'s.
    pub(super) async fn ask_in<T>(
        &self,
        cluster: &Cluster,
        globals: &Globals,
        query: impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        match &self.aggregator {
            Some(target) => self.ask_at(target, globals, &query).await,
            None => match &cluster.replicas().await?[..] {
                [] => bail!(no_aggregator(globals)),
                replicas => self.ask_one_of(cluster, replicas, &query).await,
            },
        }
    }

    /// Tries each address in turn.
    async fn ask_at<T>(
        &self,
        target: &Target,
        globals: &Globals,
        query: &impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        let mut failure = anyhow!("it has no address");
        for address in target.resolve().await? {
            let is_guess = address.ip().is_loopback() && !self.credentials.are_given();
            let files =
                (!globals.plaintext && !is_guess).then(|| self.credentials.for_host(target.host()));
            let credentials = files.as_ref().map(CredentialFiles::read).transpose();
            let credentials = credentials
                .context("TLS takes a CA and a token, or --tls-dir; --plaintext turns it off")?;
            match Queries::connect(Route::Direct(address), credentials).await {
                Ok(mut queries) => match query(&mut queries).await {
                    Ok(answer) => return Ok(answer),
                    Err(error) if files.is_none() => {
                        failure = anyhow!(
                            "{error:#} (if it has TLS, give --ca-file and --token-file, or --tls-dir)"
                        );
                    }
                    Err(error) => failure = error,
                },
                Err(error) => failure = error,
            }
        }
        Err(failure.context(format!("no answer from the aggregator at {target}")))
    }

    /// Through the API server, as `kubectl port-forward` goes. The first failure is that of a Ready one.
    async fn ask_one_of<T>(
        &self,
        cluster: &Cluster,
        replicas: &[Replica],
        query: &impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        let mut failures = Vec::new();
        for replica in replicas {
            let attempt = async {
                let tunnel = Route::Tunnel(cluster.forward(replica).await?);
                let credentials = if replica.is_plaintext {
                    None
                } else {
                    Some(self.credentials_for(cluster, replica).await?)
                };
                query(&mut Queries::connect(tunnel, credentials).await?).await
            };
            let Replica { namespace, name, .. } = replica;
            match attempt.await {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    failures.push(error.context(format!("no answer from pod {namespace}/{name}")));
                }
            }
        }
        Err(failures.into_iter().next().context("there is no aggregator")?)
    }

    async fn credentials_for(&self, cluster: &Cluster, replica: &Replica) -> Result<Credentials> {
        let CredentialArgs { ca_file, token_file, tls_server_name, .. } = &self.credentials;
        let ca = match ca_file {
            Some(path) => read_text(path, "--ca-file")?,
            None => cluster.ca_of(replica).await?,
        };
        let token = match token_file {
            Some(path) => read_text(path, "--token-file")?,
            None => cluster.token_for(replica).await?,
        };
        Credentials::with_token(
            ca,
            &token,
            &tls_server_name.clone().unwrap_or_else(|| replica.server_name()),
        )
    }
}

fn no_aggregator(globals: &Globals) -> String {
    match &globals.locator.namespace {
        Some(namespace) => format!("namespace {namespace} has no aggregator pod"),
        None => {
            "found no aggregator pod in the cluster; try -n, --context or --aggregator".to_owned()
        }
    }
}
