//! When a certificate ends.

use anyhow::{Context, Result};
use x509_parser::{certificate::X509Certificate, pem::Pem};

use crate::model::DAY;

/// In Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Validity {
    pub from: i64,
    pub until: i64,
}

impl Validity {
    /// Of what ends first: a link of the server's chain, or the last of the CAs that agents trust.
    /// Both are in PEM, and either may be empty.
    pub(crate) fn of(chain: &[u8], trusted: &[u8]) -> Result<Self> {
        let last_ca = each(trusted).context("ca.crt")?.into_iter().max_by_key(|it| it.until);
        let all = each(chain).context("tls.crt")?.into_iter().chain(last_ca);
        all.min_by_key(|it| it.until).context("there is no certificate in PEM")
    }

    pub(super) fn of_one(certificate: &X509Certificate) -> Self {
        let dates = certificate.validity();
        Self { from: dates.not_before.timestamp(), until: dates.not_after.timestamp() }
    }

    pub(crate) fn has_expired(self, now: i64) -> bool {
        self.until < now
    }

    /// cert-manager renews with a third of the time left, so at a quarter a renewal is overdue.
    /// The alert `PartywallCertificateExpiring` has the same rule.
    pub(crate) fn ends_soon(self, now: i64) -> bool {
        self.until - now < ((self.until - self.from) / 4).min(30 * DAY)
    }
}

fn each(text: &[u8]) -> Result<Vec<Validity>> {
    let mut all = Vec::new();
    for block in Pem::iter_from_buffer(text) {
        let block = block?;
        if block.label == "CERTIFICATE" {
            all.push(Validity::of_one(&block.parse_x509()?));
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rpc::tls::Identity;

    #[test]
    fn the_chain_ends_with_its_first_link_and_trust_with_the_last_ca() {
        let [old, new] = ["2020-06-01T00:00:00Z", "2030-06-01T00:00:00Z"]
            .map(|now| Identity::self_signed(&["a".into()], now.parse().unwrap()).unwrap().chain);
        let both = [&old[..], &new].concat();
        let year = |chain: &[u8], trusted: &[u8]| {
            crate::model::text::clock(Validity::of(chain, trusted).unwrap().until, "%Y")
        };
        assert_eq!(
            [year(&new, &old), year(&new, &both), year(&both, &new)],
            ["2030", "2040", "2030"]
        );
        assert!(Validity::of(b"", b"nothing").is_err());
    }

    #[test]
    fn a_short_lived_certificate_is_no_worry_until_its_renewal_is_overdue() {
        let soon =
            |days, left| Validity { from: 0, until: days * DAY }.ends_soon((days - left) * DAY);
        assert_eq!(
            [soon(90, 29), soon(90, 22), soon(3650, 31), soon(3650, 29)],
            [false, true, false, true]
        );
    }
}
