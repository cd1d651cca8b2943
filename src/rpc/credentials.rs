//! What a client needs for TLS and authentication.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
use tonic::metadata::AsciiMetadataValue;

#[derive(Clone)]
pub(crate) struct Credentials {
    /// In PEM.
    pub(super) ca: String,
    pub(super) token: AsciiMetadataValue,
    pub(super) server_name: String,
}

/// They are read for each connection, since both are rotated.
#[derive(Clone, Debug)]
pub(crate) struct CredentialFiles {
    pub ca_file: PathBuf,
    pub token_file: PathBuf,
    pub server_name: String,
}

impl Credentials {
    pub(crate) fn new(ca: String, token: &str, server_name: &str) -> Result<Self> {
        let first = CertificateDer::from_pem_slice(ca.as_bytes());
        ensure!(first.is_ok(), "the CA has no certificate in PEM, or none yet");
        let token =
            Some(token.trim()).filter(|it| !it.is_empty() && !it.contains(char::is_whitespace));
        let token = token.and_then(|token| format!("Bearer {token}").parse().ok());
        let mut token: AsciiMetadataValue = token.context("the token is not one word of ASCII")?;
        token.set_sensitive(true);
        Ok(Self { ca, token, server_name: server_name.to_owned() })
    }
}

impl CredentialFiles {
    pub(crate) fn read(&self) -> Result<Credentials> {
        let Self { ca_file, token_file, server_name } = self;
        let (ca, token) =
            (Self::text(ca_file, "--ca-file")?, Self::text(token_file, "--token-file")?);
        Credentials::new(ca, &token, server_name)
            .with_context(|| format!("{} and {}", ca_file.display(), token_file.display()))
    }

    pub(crate) fn text(path: &Path, flag: &str) -> Result<String> {
        let text = File::open(path).map(DecodeReaderBytes::new).and_then(io::read_to_string);
        text.with_context(|| format!("cannot read {} ({flag})", path.display()))
    }
}
