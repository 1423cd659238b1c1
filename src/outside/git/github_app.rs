//! Installation tokens of a GitHub App, narrowed to the one repository and to what is done there.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::support::error::{Context, Error, Result};
use crate::support::http;
use crate::support::secret::Secret;
use crate::support::text::one_line;

/// Renewed this long before it expires, on top of the time that one exchange may take.
const MARGIN: Duration = Duration::from_secs(300);

/// GitHub needs some seconds to know a new token. One that is refused is tried again at these ages.
const RETRY_AT: [Duration; 2] = [Duration::from_secs(3), Duration::from_secs(13)];

#[derive(Clone, Debug)]
pub struct GithubApp {
    pub id: String,
    pub installation_id: u64,
    pub private_key: Secret,
    pub api_url: String,
    pub opens_pull_requests: bool,
}

pub(super) struct Token {
    pub secret: SecretString,
    issued_at: Instant,
    expires_at: Timestamp,
}

impl Token {
    /// `timeout` is how long one exchange may take.
    pub fn expires_soon(&self, timeout: Duration) -> bool {
        Timestamp::now().duration_until(self.expires_at)
            <= SignedDuration::try_from(MARGIN + timeout).unwrap_or_default()
    }

    /// How long to wait before it is tried again. None if it is too old for GitHub not to know it.
    pub fn retry_in(&self) -> Option<Duration> {
        RETRY_AT
            .iter()
            .find_map(|age| age.checked_sub(self.issued_at.elapsed()))
    }
}

#[derive(serde::Deserialize)]
struct Reply {
    token: Option<String>,
    expires_at: Option<Timestamp>,
    message: Option<String>,
}

impl GithubApp {
    pub(super) async fn new_token(
        &self,
        repository: &str,
        authorities: &[PathBuf],
        timeout: Duration,
    ) -> Result<Token> {
        let url = format!(
            "{}/app/installations/{}/access_tokens",
            self.api_url.trim_end_matches('/'),
            self.installation_id
        );
        let request = http::client(authorities)?
            .post(url)
            .timeout(timeout)
            .bearer_auth(self.jwt()?)
            .header("Accept", "application/vnd.github+json");
        let (permissions, in_words) = if self.opens_pull_requests {
            (
                json!({"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"}),
                "write access to contents and pull requests, and read access to checks and commit statuses",
            )
        } else {
            (json!({"contents": "write"}), "write access to contents")
        };
        let body = json!({"repositories": [repository], "permissions": permissions});
        let response = request.json(&body).send().await.map_err(http::explain)?;
        let status = response.status();
        match response.json().await.ok() {
            Some(Reply {
                token: Some(token),
                expires_at: Some(expires_at),
                ..
            }) if status.is_success() => Ok(Token {
                secret: token.into(),
                issued_at: Instant::now(),
                expires_at,
            }),
            reply => {
                let message = reply.and_then(|reply| reply.message).unwrap_or_default();
                Err(
                    Error::failed(format!("GitHub answered {status}: {}", one_line(&message, 300))).hint(format!(
                        "check git.github_app, and that the App is installed on the repository with {in_words}"
                    )),
                )
            }
        }
    }

    /// Signed with ring, which TLS uses already; the JWT crates would bring a second crypto library.
    fn jwt(&self) -> Result<String> {
        let key = match PrivateKeyDer::from_pem_slice(self.private_key.read()?.expose_secret().as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| {
            Error::failed("its private key is not an RSA key in PEM form")
                .hint("use the .pem file that GitHub gave you")
        })?;
        // GitHub allows ten minutes, and asks for a minute's allowance for clocks.
        let now = Timestamp::now().as_second();
        let parts = [
            json!({"alg": "RS256", "typ": "JWT"}),
            json!({"iss": self.id, "iat": now - 60, "exp": now + 480}),
        ];
        let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(
            &RSA_PKCS1_SHA256,
            &ring::rand::SystemRandom::new(),
            message.as_bytes(),
            &mut signature,
        )
        .context("cannot sign")?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}
