//! Calls to Nomad's HTTP API. Each reads its token and certificates afresh, since they are rotated.

use std::{io, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use ureq::{
    Agent,
    http::{Method, Request, StatusCode, Uri},
    tls::{ClientCert, PrivateKey},
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

use super::{
    hold::{Call, DRAIN_KEY, Hold},
    node::NomadNode,
};
use crate::{
    config::{NomadSettings, read_text},
    http_client::{self, read_certificates, read_secret},
    model::text::printable,
};

const ONE_CALL: Duration = Duration::from_secs(10);
/// A list of 10,000 nodes takes about a tenth of it.
const LARGEST_ANSWER: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Nomad {
    address: Uri,
    settings: NomadSettings,
}

#[derive(Debug)]
pub(crate) enum CallError {
    NotFound,
    /// Nothing was changed.
    Refused(anyhow::Error),
    /// It may have been carried out all the same.
    Unknown(anyhow::Error),
}

impl From<CallError> for anyhow::Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::NotFound => anyhow!("it answers {}", StatusCode::NOT_FOUND),
            CallError::Refused(error) | CallError::Unknown(error) => error,
        }
    }
}

impl Nomad {
    /// `None` with no address. A file that is wrong at the start is a mistake.
    pub(crate) fn new(settings: &NomadSettings) -> Result<Option<Self>> {
        let Some(address) = &settings.address else {
            ensure!(
                *settings == NomadSettings::default(),
                "the keys under nomad need nomad.address"
            );
            return Ok(None);
        };
        let nomad = Self { address: address.0.clone(), settings: settings.clone() };
        nomad.agent().and(nomad.token())?;
        Ok(Some(nomad))
    }

    pub(crate) async fn nodes(&self) -> Result<Vec<NomadNode>> {
        Ok(self.get("nodes".to_owned()).await?)
    }

    pub(crate) async fn node(&self, id: &str) -> Result<NomadNode, CallError> {
        self.get(format!("node/{}", encoded(id))).await
    }

    /// Returns whether it changed the node. If not, someone else had just done the same.
    pub(crate) async fn call(&self, call: Call, hold: &Hold) -> Result<bool, CallError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Written {
            index: u64,
        }
        let meta = json!({ DRAIN_KEY: hold.index.to_string() });
        // With no deadline nothing is stopped by force. The agent itself may be a system job.
        let drain = json!({ "Deadline": 0, "IgnoreSystemJobs": true });
        let (action, body) = match call {
            Call::MakeIneligible => ("eligibility", json!({ "Eligibility": "ineligible" })),
            Call::MakeEligible => ("eligibility", json!({ "Eligibility": "eligible" })),
            Call::Drain => ("drain", json!({ "DrainSpec": drain, "Meta": meta })),
            Call::CancelDrain => (
                "drain",
                json!({ "DrainSpec": null, "MarkEligible": hold.was_eligible, "Meta": meta }),
            ),
        };
        let path = format!("node/{}/{action}", encoded(&hold.node_id));
        Ok(self.request::<Written>(path, Some(body)).await?.index > 0)
    }

    pub(super) async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        path: String,
    ) -> Result<T, CallError> {
        self.request(path, None).await
    }

    /// With a body it is a `PUT`.
    pub(super) async fn request<T: DeserializeOwned + Send + 'static>(
        &self,
        path: String,
        body: Option<Value>,
    ) -> Result<T, CallError> {
        let nomad = self.clone();
        let answer = spawn_blocking(move || nomad.exchange(&path, body.as_ref())).await;
        answer.map_err(|error| CallError::Unknown(error.into()))?
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, CallError> {
        let prepare = || {
            let mut address = self.address.to_string();
            if let Some((host, name)) = self.address.host().zip(self.settings.server_name.as_ref())
            {
                address = address.replacen(&format!("//{host}"), &format!("//{name}"), 1);
            }
            let url = format!("{}/v1/{path}", address.trim_end_matches('/'));
            let mut request = Request::builder().uri(url);
            request = request.method(if body.is_some() { Method::PUT } else { Method::GET });
            if let Some(token) = self.token()? {
                request = request.header("x-nomad-token", token);
            }
            Ok((self.agent()?, request.body(body.map(Value::to_string).unwrap_or_default())?))
        };
        let (agent, request) = prepare().map_err(CallError::Refused)?;
        let mut answer = agent.run(request).map_err(|error| match &error {
            ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
                CallError::Refused(error.into())
            }
            _ => CallError::Unknown(error.into()),
        })?;
        let status = answer.status();
        let bytes = answer.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let bytes = bytes.map_err(|error| CallError::Unknown(error.into()))?;
        let complaint = || {
            let text = printable(String::from_utf8_lossy(&bytes).trim());
            anyhow!("it answers {status}: {text:.200}")
        };
        match status {
            StatusCode::OK => serde_json::from_slice(&bytes)
                .context("its answer is not Nomad's")
                .map_err(CallError::Unknown),
            StatusCode::NOT_FOUND => Err(CallError::NotFound),
            _ if status.is_server_error() => Err(CallError::Unknown(complaint())),
            _ => Err(CallError::Refused(complaint())),
        }
    }

    fn token(&self) -> Result<Option<String>> {
        self.settings
            .token_file
            .as_ref()
            .map(|path| read_secret(path, "nomad.tokenFile"))
            .transpose()
    }

    fn agent(&self) -> Result<Agent> {
        let NomadSettings { ca_file, cert_file, key_file, .. } = &self.settings;
        let trusted = http_client::trusted_for(&self.address, ca_file.as_deref(), "nomad.caFile")?;
        let identity = match (cert_file, key_file) {
            (Some(chain), Some(key)) => {
                let key = PrivateKey::from_pem(read_text(key, "nomad.keyFile")?.as_bytes());
                let key = key.context("nomad.keyFile has no key in PEM")?;
                Some(ClientCert::new_with_certs(&read_certificates(chain, "nomad.certFile")?, key))
            }
            (None, None) => None,
            _ => bail!("nomad.certFile and nomad.keyFile go together"),
        };
        let settings = http_client::settings_for(&self.address, ONE_CALL, trusted, identity);
        if self.settings.server_name.is_none() {
            return Ok(settings.build().into());
        }
        // A proxy would be asked for the name, and not for the address.
        let (settings, resolver) = (settings.proxy(None).build(), AlwaysTo(self.address.clone()));
        Ok(Agent::with_parts(settings, DefaultConnector::default(), resolver))
    }
}

/// The library checks a certificate against the host in the URL, so `serverName` is put there.
#[derive(Debug)]
struct AlwaysTo(Uri);

impl Resolver for AlwaysTo {
    fn resolve(
        &self,
        _: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(&self.0, config, timeout)
    }
}

/// For a path or a query.
pub(super) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
