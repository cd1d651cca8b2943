//! The server's certificate, and the handshakes that use it.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use jiff::{Timestamp, tz::TimeZone};
use pem::{EncodeConfig, LineEnding};
use rcgen::{CertificateParams, DnType, KeyPair, date_time_ymd};
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
        ServerConfig, SignatureScheme,
        client::danger::HandshakeSignatureValid,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
        server::{
            WebPkiClientVerifier,
            danger::{ClientCertVerified, ClientCertVerifier},
        },
    },
    server::TlsStream,
};
use x509_parser::{certificate::X509Certificate, prelude::FromDer};

const HANDSHAKES_AT_ONCE: usize = 512;
/// When a whole fleet connects, the kernel turns away what has to wait. Otherwise handshakes would
/// starve the open connections, whose agents would give up and connect again.
const BETWEEN_HANDSHAKES: Duration = Duration::from_millis(3);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const SELF_SIGNED_YEARS: i32 = 10;

/// A certificate chain and its key, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Identity {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

/// Always the latest, so that a rotation needs no restart. `None` until there is one.
pub(crate) type Acceptors = watch::Receiver<Option<TlsAcceptor>>;

impl Identity {
    /// It is its own trust anchor, and can sign nothing else.
    pub(crate) fn self_signed(names: &[String], now: Timestamp) -> Result<Self> {
        let year = i32::from(now.to_zoned(TimeZone::UTC).year());
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::new(names)?);
        params.distinguished_name.push(DnType::CommonName, "partywall");
        params.not_before = date_time_ymd(year - 1, 1, 1);
        params.not_after = date_time_ymd(year + SELF_SIGNED_YEARS, 12, 31);
        Ok(Self { chain: params.self_signed(&key)?.pem().into(), key: key.serialize_pem().into() })
    }

    /// With `clients_ca`, in PEM, only a client whose certificate that has signed gets through.
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but kube brings it already"
    )]
    pub(crate) fn acceptor(&self, clients_ca: Option<&[u8]>) -> Result<TlsAcceptor> {
        let chain = CertificateDer::pem_slice_iter(&self.chain).collect::<Result<_, _>>();
        let chain = chain.context("tls.crt is not in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).context("tls.key has no key in PEM")?;
        let provider = Arc::new(ring::default_provider());
        let clients = match clients_ca {
            Some(ca) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca).flatten());
                let verifier =
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                let verifier =
                    verifier.build().context("ca.crt is missing, or has no certificate in PEM")?;
                Arc::new(NamingTheExpired(verifier))
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key);
        let mut config = config.context("tls.crt is no certificate for tls.key")?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// The certificates alone. A file that holds them often holds the key as well.
pub(crate) fn certificates_in(text: &[u8]) -> Result<String> {
    let mut blocks = pem::parse_many(text)?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    Ok(pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF)))
}

/// A client that fails or stalls is dropped, and holds up no other.
pub(super) fn handshakes(
    connections: impl Stream<Item = TcpStream>,
    acceptors: Acceptors,
) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
    let shake = move |connection| {
        let acceptor = acceptors.borrow().clone();
        async move { timeout(HANDSHAKE_TIMEOUT, acceptor?.accept(connection)).await.ok()?.ok() }
    };
    connections
        .then(async |connection| {
            sleep(BETWEEN_HANDSHAKES).await;
            connection
        })
        .map(shake)
        .buffer_unordered(HANDSHAKES_AT_ONCE)
        .filter_map(async |stream| stream.map(Ok))
}

#[derive(Debug)]
pub(super) struct NamingTheExpired(pub Arc<dyn ClientCertVerifier>);

impl ClientCertVerifier for NamingTheExpired {
    fn verify_client_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self.0.verify_client_cert(own, chain, now) {
            // Calls are checked only for the client's own dates, so no other link may have expired.
            Err(Error::InvalidCertificate(CertificateError::ExpiredContext {
                not_after, ..
            })) if end_of(own) == Some(not_after.as_secs()) => {
                self.0.verify_client_cert(own, chain, not_after)
            }
            verified => verified,
        }
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.0.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}

fn end_of(certificate: &[u8]) -> Option<u64> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    certificate.validity().not_after.timestamp().try_into().ok()
}
