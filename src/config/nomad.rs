//! How a standalone aggregator reaches Nomad.

use std::path::PathBuf;

use serde::Deserialize;

use super::url::ServerUrl;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct NomadSettings {
    /// Without it, Nomad is not called.
    pub address: Option<ServerUrl>,
    /// The name that its certificate must have, such as `server.global.nomad`.
    pub server_name: Option<String>,
    /// Holds an ACL token. `docs/standalone.md` has its policy.
    pub token_file: Option<PathBuf>,
    /// Trusts Nomad's certificate, in place of the system's CAs.
    pub ca_file: Option<PathBuf>,
    /// For a Nomad that verifies its clients.
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}
