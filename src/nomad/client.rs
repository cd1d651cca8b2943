//! Calls to Nomad's HTTP API. Each reads its token and certificates afresh, since they are rotated.

use std::{io, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use ureq::{
    Agent,
    http::{Method, Request, StatusCode, Uri},
    tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, parse_pem},
};

use super::{
    hold::{Call, DRAIN_KEY, Hold},
    node::NomadNode,
};
use crate::{
    config::{NomadSettings, read_text},
    http_client,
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
        Ok(self.request("nodes".to_owned(), None).await?)
    }

    pub(crate) async fn node(&self, id: &str) -> Result<NomadNode, CallError> {
        self.request(path_of(id), None).await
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
        let path = format!("{}/{action}", path_of(&hold.node_id));
        Ok(self.request::<Written>(path, Some(body)).await?.index > 0)
    }

    async fn request<T: DeserializeOwned + Send + 'static>(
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
            let url = format!("{}/v1/{path}", self.address.to_string().trim_end_matches('/'));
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
        let Some(path) = &self.settings.token_file else { return Ok(None) };
        let token = read_text(path, "nomad.tokenFile")?.trim().to_owned();
        let is_a_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_a_word, "{} (nomad.tokenFile) must hold only the secret id", path.display());
        Ok(Some(token))
    }

    fn agent(&self) -> Result<Agent> {
        let NomadSettings { ca_file, cert_file, key_file, .. } = &self.settings;
        let trusted = match ca_file {
            Some(path) => RootCerts::new_with_certs(&certificates(path, "nomad.caFile")?),
            None => RootCerts::PlatformVerifier,
        };
        let identity = match (cert_file, key_file) {
            (Some(chain), Some(key)) => {
                let key = PrivateKey::from_pem(read_text(key, "nomad.keyFile")?.as_bytes());
                let key = key.context("nomad.keyFile has no key in PEM")?;
                Some(ClientCert::new_with_certs(&certificates(chain, "nomad.certFile")?, key))
            }
            (None, None) => None,
            _ => bail!("nomad.certFile and nomad.keyFile go together"),
        };
        Ok(http_client::agent_with(&self.address, ONE_CALL, trusted, identity))
    }
}

fn path_of(id: &str) -> String {
    format!("node/{}", form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>())
}

fn certificates(path: &Path, key: &str) -> Result<Vec<Certificate<'static>>> {
    let text = read_text(path, key)?;
    let all = parse_pem(text.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let all: Vec<_> = all.collect();
    ensure!(!all.is_empty(), "{} ({key}) has no certificate in PEM", path.display());
    Ok(all)
}
