//! Which certificates are trusted.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_rustls::TlsConnector;

use crate::Access;

pub fn connector(access: &Access) -> Result<TlsConnector> {
    // ring lacks the post-quantum key exchange, but aws-lc would lengthen every first build.
    #[allow(deprecated)]
    let provider = Arc::new(crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(access.certificates.iter().cloned());
    let trust = Trust {
        // The verifier cannot be built without a root, and nothing is then signed by one.
        roots: WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .ok(),
        own: access.certificates.clone(),
        is_insecure: access.is_insecure,
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// A failed handshake, with its remedy.
pub fn explain(error: std::io::Error) -> anyhow::Error {
    let remedy = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::InvalidCertificate(_)) => {
            ". Give --cacert the server's certificate or its issuer's, or accept any with --insecure"
        }
        Some(Error::InvalidMessage(_)) => ". If the server speaks plain HTTP, write http://",
        _ => "",
    };
    anyhow!("TLS failed: {error}{remedy}")
}

#[derive(Debug)]
struct Trust {
    roots: Option<Arc<WebPkiServerVerifier>>,
    /// A server may show one of these itself. That of `openssl req -x509` calls itself an
    /// authority and names no host, so it would pass no other check.
    own: Vec<CertificateDer<'static>>,
    is_insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.is_insecure || self.own.contains(shown) {
            return Ok(ServerCertVerified::assertion());
        }
        let roots = self.roots.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        roots.verify_server_cert(shown, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.is_insecure {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => crypto::verify_tls12_signature(message, shown, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.is_insecure {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => crypto::verify_tls13_signature(message, shown, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
