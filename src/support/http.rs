//! The one way to make an HTTP client.

use std::error::Error as _;
use std::path::PathBuf;

use crate::support::error::{Context, Error, Result};

/// Trusts the system's certificate authorities, and those in these files.
pub fn client(extra_authorities: &[PathBuf]) -> Result<reqwest::Client> {
    builder(extra_authorities)?.build().map_err(explain)
}

/// The same, for calls whose token must go nowhere else.
pub fn client_without_redirects(extra_authorities: &[PathBuf]) -> Result<reqwest::Client> {
    let builder = builder(extra_authorities)?.redirect(reqwest::redirect::Policy::none());
    builder.build().map_err(explain)
}

fn builder(extra_authorities: &[PathBuf]) -> Result<reqwest::ClientBuilder> {
    // An error here means that it is installed already.
    #[allow(deprecated, reason = "sqlx uses ring too, and one crypto library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder().user_agent(concat!("fleetrender/", env!("CARGO_PKG_VERSION")));
    for path in extra_authorities {
        let activity = format!("cannot read the certificates in {}", path.display());
        builder = builder.tls_certs_merge(
            reqwest::Certificate::from_pem_bundle(&std::fs::read(path).context(&activity)?).context(&activity)?,
        );
    }
    Ok(builder)
}

/// With its causes, which say more than the error does, and without the URL, which may hold a secret.
pub fn explain(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    Error::failed(causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}")))
}
