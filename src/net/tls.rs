//! Trusting a server's own certificate, and saying in words why a TLS connection failed.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

/// The usual settings, but a server may also show one of the certificates in `file` as its own.
///
/// `openssl req -x509` marks a certificate as an authority's, and rustls takes no such one from a server. curl does.
pub fn config_trusting(file: &Path) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let listed = CertificateDer::pem_file_iter(file).into_iter().flatten().flatten().collect();
    let verifier = Verifier { listed, usual: rustls_platform_verifier::Verifier::new(provider.clone())? };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

#[derive(Debug)]
struct Verifier {
    listed: Vec<CertificateDer<'static>>,
    usual: rustls_platform_verifier::Verifier,
}

/// The server still proves that it holds the certificate's key: those checks are the usual ones.
impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.listed.iter().any(|listed| listed == certificate) {
            return self.usual.verify_server_cert(certificate, intermediates, host, ocsp, now);
        }
        check_dates_and_name(certificate, host, now).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

fn check_dates_and_name(der: &CertificateDer, host: &ServerName, now: UnixTime) -> Result<(), rustls::Error> {
    let certificate = x509_cert::Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let facts = certificate.tbs_certificate();
    let [from, until] =
        [facts.validity().not_before, facts.validity().not_after].map(|time| time.to_unix_duration().as_secs());
    if !(from..=until).contains(&now.as_secs()) {
        return Err(if now.as_secs() < from { CertificateError::NotValidYet } else { CertificateError::Expired }.into());
    }
    if !matches!(facts.get_extension::<SubjectAltName>(), Ok(None)) {
        return rustls::client::verify_server_name(&ParsedCertificate::try_from(der)?, host);
    }
    // `-subj /CN=HOST` alone gives no other name.
    match facts.subject().common_name() {
        Ok(Some(name)) if name.value().eq_ignore_ascii_case(&host.to_str()) => Ok(()),
        _ => Err(CertificateError::NotValidForName.into()),
    }
}

/// If TLS is why a request failed: what is wrong with the server, and what to do.
pub fn tls_fault(error: &(dyn Error + 'static)) -> Option<&'static str> {
    // `source` skips the error that an `io::Error` wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    let Some(fault) = error.downcast_ref::<rustls::Error>() else {
        return match error.downcast_ref::<TlsFault>() {
            Some(TlsFault(words)) => Some(words),
            None => tls_fault(wrapped.map(|inner| inner as &dyn Error).or(error.source())?),
        };
    };
    use CertificateError::*;
    Some(match fault {
        rustls::Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
        ) => "its certificate has expired or is not valid yet, so renew it or check this machine's clock",
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "its certificate is for another name, so use that name or add this one to its subjectAltName"
        }
        rustls::Error::InvalidCertificate(_) => {
            "its certificate is not trusted, so put it or its authority's in a PEM file and name that in SSL_CERT_FILE"
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS, so try http:// in place of https://",
        _ => "no TLS connection could be agreed on, so check its TLS settings",
    })
}

/// It has no source, so that no message shows the names of rustls's types.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsFault(pub &'static str);
