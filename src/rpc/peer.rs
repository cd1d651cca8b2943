//! Who a client is, by the certificate that the handshake has verified.

use strum::{Display, EnumString};
use x509_parser::{certificate::X509Certificate, prelude::FromDer};

use super::validity::Validity;

#[derive(Debug)]
pub(crate) struct Peer {
    /// The subject's common name.
    pub name: String,
    /// From the subject's organisations.
    pub groups: Vec<Group>,
    /// The handshake lets one that has expired through, so each call must check this.
    pub validity: Validity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
pub(crate) enum Group {
    #[strum(serialize = "partywall:hosts")]
    Hosts,
    #[strum(serialize = "partywall:readers")]
    Readers,
    #[strum(serialize = "partywall:operators")]
    Operators,
}

impl Peer {
    /// `None` unless it has exactly one common name.
    pub(crate) fn of(certificate: &[u8]) -> Option<Self> {
        let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
        let subject = certificate.subject();
        let [name] = subject.iter_common_name().collect::<Vec<_>>()[..] else { return None };
        let groups = subject.iter_organization().filter_map(|it| it.as_str().ok()?.parse().ok());
        Some(Self {
            name: name.as_str().ok()?.to_owned(),
            groups: groups.collect(),
            validity: Validity::of_one(&certificate),
        })
    }
}
