//! What a client needs to reach an aggregator over TLS.

use std::path::PathBuf;

use crate::rpc::{CredentialFiles, ProofFiles};

/// Where the chart mounts them in an agent's pod.
const CA_FILE: &str = "/var/run/partywall/ca/ca.crt";
const TOKEN_FILE: &str = "/var/run/partywall/token/token";

#[derive(Debug, clap::Args)]
pub(super) struct CredentialArgs {
    /// Trusts the aggregator's certificate [default: the cluster's, or /var/run/partywall/ca/ca.crt]
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// A service account token for the audience partywall [default: a new one from the cluster, or /var/run/partywall/token/token]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// For a standalone aggregator, in place of a token: holds ca.crt, tls.crt and tls.key
    #[arg(long, env = "PARTYWALL_TLS_DIR", value_name = "DIR", conflicts_with = "token_file")]
    pub tls_dir: Option<PathBuf>,
    /// The name that its certificate must have [default: the one that it is dialled by]
    #[arg(long, value_name = "NAME")]
    pub tls_server_name: Option<String>,
}

impl CredentialArgs {
    pub(super) fn are_given(&self) -> bool {
        self.ca_file.is_some() || self.token_file.is_some() || self.tls_dir.is_some()
    }

    pub(super) fn for_host(&self, host: &str) -> CredentialFiles {
        let (usual_ca, proof) = match (&self.tls_dir, &self.token_file) {
            (Some(it), _) => (it.join("ca.crt"), ProofFiles::Certificate(it.clone())),
            (None, Some(token)) => (CA_FILE.into(), ProofFiles::Token(token.clone())),
            (None, None) => (CA_FILE.into(), ProofFiles::Token(TOKEN_FILE.into())),
        };
        CredentialFiles {
            ca_file: self.ca_file.clone().unwrap_or(usual_ca),
            proof,
            server_name: self.tls_server_name.as_deref().unwrap_or(host).to_owned(),
        }
    }
}
