//! The aggregator's certificate. No pod mounts its Secret, since a kubelet may read all of a Secret
//! that a pod of its node mounts. Agents get the public part from a ConfigMap.

use anyhow::{Context, Result};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::Api;

use crate::cluster::{Cluster, api::call};

const CHAIN: &str = "tls.crt";
const KEY: &str = "tls.key";
const CA: &str = "ca.crt";

/// Each part is in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct IssuedCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
    pub ca: Vec<u8>,
}

impl Cluster {
    pub(crate) async fn read_certificate(&self, name: &str) -> Result<IssuedCertificate> {
        let mut data = call(self.secrets().get(name)).await?.data.unwrap_or_default();
        let mut part = |key: &str| {
            data.remove(key).map(|it| it.0).with_context(|| format!("Secret {name} has no {key}"))
        };
        Ok(IssuedCertificate { chain: part(CHAIN)?, key: part(KEY)?, ca: part(CA)? })
    }

    /// Fills the Secret if it is empty, as the chart leaves it. Of two replicas that do so, the
    /// second fails, and finds the first one's certificate when it tries again.
    pub(crate) async fn keep_self_signed(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<[Vec<u8>; 2]>,
    ) -> Result<IssuedCertificate> {
        let mut secret = call(self.secrets().get(name)).await?;
        let data = secret.data.get_or_insert_default();
        let [chain, key] = if let (Some(chain), Some(key)) = (data.get(CHAIN), data.get(KEY)) {
            [chain.0.clone(), key.0.clone()]
        } else {
            let [chain, key] = make()?;
            data.insert(CHAIN.to_owned(), ByteString(chain.clone()));
            data.insert(KEY.to_owned(), ByteString(key.clone()));
            Self::swap(&self.secrets(), &secret).await?;
            tracing::info!(secret = name, "made a certificate");
            [chain, key]
        };
        Ok(IssuedCertificate { ca: chain.clone(), chain, key })
    }

    /// Both must hold certificates and nothing else.
    pub(crate) async fn publish_certificate(
        &self,
        name: &str,
        chain: &str,
        ca: &str,
    ) -> Result<()> {
        let maps = self.config_maps();
        let mut public = call(maps.get(name)).await?;
        let wanted =
            [(CHAIN, chain), (CA, ca)].map(|(key, text)| (key.to_owned(), text.to_owned()));
        let wanted = Some(wanted.into());
        if public.data != wanted {
            public.data = wanted;
            Self::swap(&maps, &public).await?;
        }
        Ok(())
    }

    /// The chain and the CA. Each is empty until an aggregator has published it.
    pub(crate) async fn published_certificate(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<[String; 2]> {
        let maps = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        let mut data = call(maps.get(name)).await?.data.unwrap_or_default();
        Ok([CHAIN, CA].map(|key| data.remove(key).unwrap_or_default()))
    }

    fn secrets(&self) -> Api<Secret> {
        Api::default_namespaced(self.client.clone())
    }
}
