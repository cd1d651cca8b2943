//! What a client needs for TLS and authentication.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::{metadata::AsciiMetadataValue, transport::Identity};

use super::{peer::Peer, validity::Validity};
use crate::config::read_text;

#[derive(Clone)]
pub(crate) struct Credentials {
    /// In PEM.
    pub(super) ca: String,
    pub(super) proof: Proof,
    pub(super) server_name: String,
    /// Both of the client's own certificate.
    pub name: Option<String>,
    pub validity: Option<Validity>,
}

/// Of who the client is.
#[derive(Clone)]
pub(super) enum Proof {
    Token(AsciiMetadataValue),
    Certificate(Identity),
}

/// They are read for each connection, since all are rotated.
#[derive(Clone, Debug)]
pub(crate) struct CredentialFiles {
    pub ca_file: PathBuf,
    pub proof: ProofFiles,
    pub server_name: String,
}

#[derive(Clone, Debug)]
pub(crate) enum ProofFiles {
    Token(PathBuf),
    /// A directory with `tls.crt` and `tls.key`.
    Certificate(PathBuf),
}

impl Credentials {
    pub(crate) fn with_token(ca: String, token: &str, server_name: &str) -> Result<Self> {
        let token =
            Some(token.trim()).filter(|it| !it.is_empty() && !it.contains(char::is_whitespace));
        let token = token.and_then(|token| format!("Bearer {token}").parse().ok());
        let mut token: AsciiMetadataValue = token.context("the token is not one word of ASCII")?;
        token.set_sensitive(true);
        Self::new(ca, Proof::Token(token), server_name)
    }

    fn with_certificate(ca: String, [chain, key]: [String; 2], server_name: &str) -> Result<Self> {
        let first = CertificateDer::from_pem_slice(chain.as_bytes()).ok();
        let name = Peer::of(&first.context("tls.crt has no certificate in PEM")?).map(|it| it.name);
        let validity = Validity::of(chain.as_bytes(), ca.as_bytes()).ok();
        ensure!(PrivateKeyDer::from_pem_slice(key.as_bytes()).is_ok(), "tls.key has no key in PEM");
        let proof = Proof::Certificate(Identity::from_pem(chain, key));
        Ok(Self { name, validity, ..Self::new(ca, proof, server_name)? })
    }

    fn new(ca: String, proof: Proof, server_name: &str) -> Result<Self> {
        let first = CertificateDer::from_pem_slice(ca.as_bytes());
        ensure!(first.is_ok(), "the CA has no certificate in PEM, or none yet");
        Ok(Self { ca, proof, server_name: server_name.to_owned(), name: None, validity: None })
    }
}

impl CredentialFiles {
    pub(crate) fn read(&self) -> Result<Credentials> {
        let Self { ca_file, proof, server_name } = self;
        let (credentials, path) = match proof {
            ProofFiles::Token(path) => {
                let ca = read_text(ca_file, "--ca-file")?;
                (Credentials::with_token(ca, &read_text(path, "--token-file")?, server_name), path)
            }
            ProofFiles::Certificate(directory) => {
                let text = |path: &Path| read_text(path, "--tls-dir");
                let own = [text(&directory.join("tls.crt"))?, text(&directory.join("tls.key"))?];
                (Credentials::with_certificate(text(ca_file)?, own, server_name), directory)
            }
        };
        credentials.with_context(|| format!("{} and {}", ca_file.display(), path.display()))
    }
}
