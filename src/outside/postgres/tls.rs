//! TLS that trusts only `sslrootcert`, as libpq does.
//!
//! sqlx always trusts the system's authorities too, and takes no connection that somebody else has made.
//! So we make the TLS connection, and sqlx reaches it through a socket in a folder that only we can open.

use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::error::explain;
use super::url::Server;
use crate::support::error::{Context, Error, Result};

/// Its length, and the code that asks the server for TLS.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);

/// Each text is the path of a PEM file, or the PEM itself.
#[derive(Clone)]
pub(super) struct PrivateAuthority {
    pub roots: String,
    pub checks_host_name: bool,
    /// The certificate and its key.
    pub client: Option<(String, String)>,
}

impl Server {
    /// What sqlx needs to make one connection.
    pub(super) async fn prepare(&self) -> Result<PgConnectOptions> {
        let Some(authority) = &self.authority else {
            return Ok(self.options.clone());
        };
        let config = authority.config()?;
        let server = self.handshake(config).await.map_err(|cause| explain(cause.into()))?;

        const ACTIVITY: &str = "cannot make a socket in the temporary folder";
        let mut builder = tempfile::Builder::new();
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("fleetrender-").tempdir().context(ACTIVITY)?;
        let socket = folder.path().join(format!(".s.PGSQL.{}", self.options.get_port()));
        let listener = UnixListener::bind(socket).context(ACTIVITY)?;
        let options = self.options.clone().socket(folder.path());
        // The connection owns this task: it ends as soon as either side closes.
        tokio::spawn(async move {
            let accepted = tokio::time::timeout(ACCEPT_TIMEOUT, listener.accept()).await;
            drop((listener, folder));
            let Ok(Ok((mut client, _))) = accepted else { return };
            let (mut from_client, mut to_client) = client.split();
            let (mut from_server, mut to_server) = tokio::io::split(server);
            tokio::select! {
                _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
                _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
            }
        });
        Ok(options)
    }

    async fn handshake(&self, config: ClientConfig) -> std::io::Result<TlsStream<TcpStream>> {
        let host = self.options.get_host();
        let port = self.options.get_port();
        let mut stream = match self.address {
            Some(address) => TcpStream::connect((address, port)).await?,
            None => TcpStream::connect((host, port)).await?,
        };
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? != b'S' {
            return Err(std::io::Error::other("server does not support TLS"));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(std::io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }
}

impl PrivateAuthority {
    fn config(&self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "sqlx uses ring too, and one crypto library is enough")]
        let provider = rustls::crypto::ring::default_provider();
        let listed = certificates("sslrootcert", &self.roots)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().cloned());
        let verifier = Verifier {
            roots,
            listed,
            checks_host_name: self.checks_host_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .context("cannot set up TLS")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.client else {
            return Ok(builder.with_no_client_auth());
        };
        let key = PrivateKeyDer::from_pem_slice(&pem("sslkey", key)?)
            .map_err(|_| Error::failed("sslkey holds no private key").hint("give it as PEM, with no passphrase"))?;
        builder
            .with_client_auth_cert(certificates("sslcert", certificate)?, key)
            .context("cannot use sslcert and sslkey")
    }
}

fn pem(parameter: &str, given: &str) -> Result<Vec<u8>> {
    if given.contains("-----BEGIN") {
        return Ok(given.into());
    }
    std::fs::read(given).context(format!("cannot read {parameter} ({given})"))
}

fn certificates(parameter: &str, given: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&pem(parameter, given)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::failed(format!("{parameter} holds no certificate")).hint("give it as PEM")),
    }
}

#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    listed: Vec<CertificateDer<'static>>,
    checks_host_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let chain =
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all);
        // A self-signed certificate that is listed, as Postgres's manual makes one. Its dates were checked first.
        let is_self_signed = format!("{chain:?}").contains("CaUsedAsEndEntity") && self.listed.contains(certificate);
        if !is_self_signed {
            chain?;
        }
        if self.checks_host_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
