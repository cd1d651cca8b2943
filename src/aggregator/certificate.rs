//! Keeps the gRPC server on the latest certificate that works.

use std::{
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{sync::watch, time::sleep};
use tokio_rustls::TlsAcceptor;

use crate::{
    cluster::Cluster,
    rpc::tls::{Acceptors, Identity},
    web::{Exposed, Scrape},
};

pub(crate) enum Certificate {
    /// A directory with `tls.crt` and `tls.key`.
    Files(PathBuf),
    /// The name of a Secret and of a ConfigMap, and the names that the certificate is for.
    SelfSigned(String, Vec<String>),
}

impl Certificate {
    /// Files that are wrong at the start are a mistake, and no passing state of a rotation.
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Files(directory) => read(directory)?.acceptor().map(drop),
            Self::SelfSigned(..) => Ok(()),
        }
    }

    pub(super) async fn keep_loading(
        &self,
        cluster: &Cluster,
        current: &watch::Sender<Option<TlsAcceptor>>,
    ) -> Infallible {
        let (mut loaded, mut told) = (Identity::default(), String::new());
        loop {
            let result = self.load(cluster).await.and_then(|identity| {
                if identity != loaded {
                    current.send_replace(Some(identity.acceptor()?));
                    tracing::info!("loaded a certificate");
                    loaded = identity;
                }
                Ok(())
            });
            let error = result.err().map(|error| format!("{error:#}")).unwrap_or_default();
            if !error.is_empty() && error != told {
                tracing::warn!(error, "cannot load the certificate; will retry");
            }
            let is_cheap = matches!(self, Self::Files(_)) || current.borrow().is_none();
            sleep(Duration::from_secs(if is_cheap { 2 } else { 30 })).await;
            told = error;
        }
    }

    async fn load(&self, cluster: &Cluster) -> Result<Identity> {
        match self {
            Self::Files(directory) => read(directory),
            Self::SelfSigned(secret, names) => {
                let make = || {
                    Identity::self_signed(names, jiff::Timestamp::now())
                        .map(|it| [it.chain, it.key])
                };
                let [chain, key] = cluster.keep_certificate(secret, make).await?;
                Ok(Identity { chain, key })
            }
        }
    }
}

/// The aggregator is not ready without one.
pub(super) struct Loaded(pub Acceptors);

impl Exposed for Loaded {
    fn describe(&self, _: &mut Scrape) {}

    fn awaited(&self) -> Option<&'static str> {
        self.0.borrow().is_none().then_some("a certificate")
    }
}

fn read(directory: &Path) -> Result<Identity> {
    let [chain, key] = ["tls.crt", "tls.key"].map(|name| {
        let path = directory.join(name);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    });
    Ok(Identity { chain: chain?, key: key? })
}
