//! Keeps the gRPC server on the latest certificate that works.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use tokio::{sync::watch, time::sleep};
use tokio_rustls::TlsAcceptor;

use crate::{
    aggregator::Backend,
    cluster::IssuedCertificate,
    config::read_text,
    rpc::{
        tls::{Acceptors, Identity, certificates_in},
        validity::Validity,
    },
    web::{Exposed, Scrape},
};

pub(crate) enum Certificate {
    /// A directory with `tls.crt` and `tls.key`.
    Files(PathBuf),
    /// The same with `ca.crt`, which must have signed the certificate of each client.
    Mutual(PathBuf),
    /// `secret` is read, and its public part is published in `config_map`.
    Issued { secret: String, config_map: String },
    /// `name` is that of both the Secret and the ConfigMap.
    SelfSigned { name: String, server_names: Vec<String> },
}

/// What the server has now. The aggregator is not ready without it.
#[derive(Default)]
pub(crate) struct Loaded {
    acceptor: watch::Sender<Option<TlsAcceptor>>,
    validity: watch::Sender<Option<Validity>>,
}

impl Certificate {
    /// Files that are wrong at the start are a mistake, and no passing state of a rotation.
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Files(directory) | Self::Mutual(directory) => {
                self.acceptor(&read(directory)?).map(drop)
            }
            Self::Issued { .. } | Self::SelfSigned { .. } => Ok(()),
        }
    }

    pub(crate) async fn keep_loading(&self, backend: &Backend, loaded: &Loaded) -> Infallible {
        let (mut current, mut told) = (IssuedCertificate::default(), String::new());
        loop {
            let result = self.load(backend, &mut current, loaded).await;
            let error = result.err().map(|error| format!("{error:#}")).unwrap_or_default();
            if !error.is_empty() && error != told {
                tracing::warn!(error, "cannot load the certificate; will retry");
            }
            let is_cheap =
                matches!(self, Self::Files(_) | Self::Mutual(_)) || loaded.awaited().is_some();
            sleep(Duration::from_secs(if is_cheap { 2 } else { 30 })).await;
            told = error;
        }
    }

    async fn load(
        &self,
        backend: &Backend,
        current: &mut IssuedCertificate,
        loaded: &Loaded,
    ) -> Result<()> {
        let (latest, config_map) = match self {
            Self::Files(directory) | Self::Mutual(directory) => (read(directory)?, None),
            Self::Issued { secret, config_map } => {
                (backend.cluster()?.read_certificate(secret).await?, Some(config_map))
            }
            Self::SelfSigned { name, server_names } => {
                let now = jiff::Timestamp::now();
                let make = || Identity::self_signed(server_names, now).map(|it| [it.chain, it.key]);
                (backend.cluster()?.keep_self_signed(name, make).await?, Some(name))
            }
        };
        if latest == *current && config_map.is_none() {
            return Ok(());
        }
        // Agents are told only of a certificate that the server can use.
        let (acceptor, validity) =
            (self.acceptor(&latest)?, Validity::of(&latest.chain, &latest.ca)?);
        if let Some(name) = config_map {
            let (chain, ca) = (certificates_in(&latest.chain)?, certificates_in(&latest.ca)?);
            backend.cluster()?.publish_certificate(name, &chain, &ca).await?;
        }
        if latest != *current {
            loaded.acceptor.send_replace(Some(acceptor));
            loaded.validity.send_replace(Some(validity));
            tracing::info!("loaded a certificate");
            *current = latest;
        }
        Ok(())
    }

    fn acceptor(
        &self,
        IssuedCertificate { chain, key, ca }: &IssuedCertificate,
    ) -> Result<TlsAcceptor> {
        let clients_ca = matches!(self, Self::Mutual(_)).then_some(&ca[..]);
        Identity { chain: chain.clone(), key: key.clone() }.acceptor(clients_ca)
    }
}

impl Loaded {
    pub(crate) fn acceptors(&self) -> Acceptors {
        self.acceptor.subscribe()
    }
}

impl Exposed for Loaded {
    fn describe(&self, scrape: &mut Scrape) {
        scrape.certificate(self.validity.borrow().map(|it| [it.from, it.until]));
    }

    fn awaited(&self) -> Option<&'static str> {
        self.acceptor.borrow().is_none().then_some("a certificate")
    }
}

fn read(directory: &Path) -> Result<IssuedCertificate> {
    let read = |name| read_text(&directory.join(name), "--tls-dir").map(String::into_bytes);
    // Where clients have tokens, it tells only when agents will stop trusting the server.
    let ca = read("ca.crt").unwrap_or_default();
    Ok(IssuedCertificate { chain: read("tls.crt")?, key: read("tls.key")?, ca })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_has_each_metric() {
        Scrape::assert_documented(&Loaded::default(), "The certificate");
    }
}
