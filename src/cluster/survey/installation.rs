//! Finding partywall's own pods from outside, and a way in to an aggregator.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::{Pod, ServiceAccount},
};
use kube::{
    Api, ResourceExt,
    api::{ListParams, PostParams},
};
use tokio::io::DuplexStream;

use crate::cluster::{
    AUDIENCE, Cluster, Locator,
    api::{UNFINISHED, call, list_few},
    objects::pod,
};

const USUAL_NAMESPACE: &str = "partywall";
const TOKEN_SECONDS: i64 = 3600;

/// An aggregator's pod, as its spec describes it.
#[derive(Clone, Debug)]
pub(crate) struct Replica {
    pub namespace: String,
    pub name: String,
    /// What the names of its release's objects start with.
    pub release: String,
    pub is_ready: bool,
    pub is_plaintext: bool,
    port: Option<u16>,
    /// The ConfigMap with its certificate.
    certificate: Option<String>,
}

impl Replica {
    fn of(pod: &Pod) -> Option<Self> {
        let spec = pod.spec.as_ref()?;
        let container = spec.containers.iter().find(|it| it.name == "aggregator")?;
        let args = || container.args.iter().flatten();
        let port = container.ports.iter().flatten().find(|it| it.name.as_deref() == Some("grpc"));
        let value_of = |flag| args().find_map(|arg| Some(arg.strip_prefix(flag)?.to_owned()));
        // A long name is cut short, and the prefix that it was made from is not.
        let whole_name = pod.metadata.generate_name.clone().unwrap_or_else(|| pod.name_any());
        let release = whole_name.rsplit_once("-aggregator").map_or(USUAL_NAMESPACE, |it| it.0);
        Some(Self {
            namespace: pod.namespace()?,
            name: pod.name_any(),
            release: release.to_owned(),
            is_ready: pod::project(pod).ok()?.is_some_and(|it| it.ready && !it.terminating),
            is_plaintext: args().any(|arg| arg == "--plaintext"),
            port: port.and_then(|port| port.container_port.try_into().ok()),
            certificate: value_of("--self-signed=").or(value_of("--tls-config-map=")),
        })
    }

    /// The one that agents check too.
    pub(crate) fn server_name(&self) -> String {
        format!("{}-aggregator.{}.svc", self.release, self.namespace)
    }
}

impl Cluster {
    /// Those of every namespace, for whoever may list that many. `components` has commas between them.
    pub(crate) async fn role_pods(&self, components: &str) -> Result<Vec<Pod>> {
        let labels = format!(
            "app.kubernetes.io/name=partywall,app.kubernetes.io/component in ({components})"
        );
        let params = ListParams::default().labels(&labels).fields(UNFINISHED);
        let everywhere = Api::all(self.client.clone());
        let namespaces: &[&str] = match list_few(&everywhere, params.clone()).await {
            Ok(pods) => return Ok(pods),
            Err(error) if !error.is_forbidden() => return Err(error.into()),
            Err(_) if self.locator.namespace.is_some() => &[self.namespace()],
            Err(_) => &[self.namespace(), USUAL_NAMESPACE],
        };
        let mut answers = Vec::new();
        for namespace in namespaces {
            let api = Api::namespaced(self.client.clone(), namespace);
            answers.push(list_few(&api, params.clone()).await);
        }
        let best = answers.into_iter().max_by_key(|answer| answer.as_ref().ok().map(Vec::len));
        Ok(best.transpose()?.unwrap_or_default())
    }

    /// Ready ones first.
    pub(crate) async fn replicas(&self) -> Result<Vec<Replica>> {
        let pods = self.role_pods("aggregator").await.context("cannot look for the aggregator")?;
        let mut replicas: Vec<_> = pods.iter().filter_map(Replica::of).collect();
        replicas.retain(|it| self.locator.namespace.as_ref().is_none_or(|ns| *ns == it.namespace));
        if let Some(other) = replicas.iter().find(|it| it.namespace != replicas[0].namespace) {
            // Anyone can give a pod our labels, and it would be sent a token.
            let (first, other) = (&replicas[0].namespace, &other.namespace);
            anyhow::bail!(
                "there are aggregators in namespaces {first} and {other}; choose one with -n"
            );
        }
        replicas.sort_by_key(|replica| !replica.is_ready);
        Ok(replicas)
    }

    /// The same cluster, in the namespace of its aggregator. `None` if it has none.
    pub(crate) async fn beside_the_aggregator(&self) -> Result<Option<Self>> {
        let Some(replica) = self.replicas().await?.into_iter().next() else { return Ok(None) };
        let locator = Locator { namespace: Some(replica.namespace), ..self.locator.clone() };
        Self::connect(&locator).await.map(Some)
    }

    pub(crate) async fn forward(&self, replica: &Replica) -> Result<DuplexStream> {
        ensure!(replica.is_ready, "it is not Ready");
        let port = replica.port.context("it has no port named grpc")?;
        let pods = Api::<Pod>::namespaced(self.client.clone(), &replica.namespace);
        let forwarder =
            call(pods.portforward(&replica.name, &[port])).await.map_err(anyhow::Error::from);
        let failed = "cannot forward a port to it, which takes the right to get pods/portforward";
        forwarder.context(failed)?.take_stream(port).context(failed)
    }

    /// In PEM.
    pub(crate) async fn ca_of(&self, replica: &Replica) -> Result<String> {
        let failed = "cannot get its ca.crt; --ca-file gives one";
        let name = replica.certificate.as_ref().context(failed)?;
        let [_, ca] = self.published_certificate(&replica.namespace, name).await.context(failed)?;
        ensure!(!ca.is_empty(), failed);
        Ok(ca)
    }

    /// Of the release's consumer account. The operator's own credentials never leave for a pod.
    pub(crate) async fn token_for(&self, replica: &Replica) -> Result<String> {
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), &replica.namespace);
        let (account, params) = (format!("{}-consumer", replica.release), PostParams::default());
        let spec = TokenRequestSpec {
            audiences: vec![AUDIENCE.to_owned()],
            expiration_seconds: Some(TOKEN_SECONDS),
            ..TokenRequestSpec::default()
        };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let answer = call(accounts.create_token_request(&account, &params, &request)).await;
        let failed = || format!("cannot get a token for {account}; --token-file gives one");
        let status = answer.map_err(anyhow::Error::from).with_context(failed)?.status;
        status.and_then(|status| status.token.into()).with_context(failed)
    }
}
