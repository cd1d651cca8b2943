//! A self-signed certificate, in a Secret that the chart leaves empty. So the chart renders the
//! same every time, and its public half goes in a ConfigMap, which keeps the key off the nodes.

use anyhow::{Context, Result};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::Api;

use super::{Cluster, call::call};

const KEYS: [&str; 2] = ["tls.crt", "tls.key"];
const CA_KEY: &str = "ca.crt";

impl Cluster {
    /// Returns the certificate and the key. Of two replicas that make one, the second fails, and
    /// finds the first one's when it tries again.
    pub(crate) async fn keep_certificate(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<[Vec<u8>; 2]>,
    ) -> Result<[Vec<u8>; 2]> {
        let secrets = Api::<Secret>::default_namespaced(self.client.clone());
        let mut secret = call(secrets.get(name)).await?;
        let data = secret.data.get_or_insert_default();
        let pair = if let [Some(chain), Some(key)] = KEYS.map(|key| data.get(key)) {
            [chain.0.clone(), key.0.clone()]
        } else {
            let made = make()?;
            data.extend(KEYS.map(str::to_owned).into_iter().zip(made.clone().map(ByteString)));
            Self::swap(&secrets, &secret).await?;
            tracing::info!(secret = name, "made a certificate");
            made
        };

        let maps = Api::<ConfigMap>::default_namespaced(self.client.clone());
        let mut public = call(maps.get(name)).await?;
        let chain = String::from_utf8(pair[0].clone()).context("tls.crt is not in PEM")?;
        if public.data.get_or_insert_default().insert(CA_KEY.to_owned(), chain.clone())
            != Some(chain)
        {
            Self::swap(&maps, &public).await?;
        }
        Ok(pair)
    }
}
