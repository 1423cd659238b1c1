//! Signing commits, with the same programs and flags that git would use.

use std::time::Duration;

use secrecy::ExposeSecret;

use super::credentials::private_file;
use crate::support::error::{Context, Result};
use crate::support::process::Program;
use crate::support::secret::Secret;

#[derive(Clone, Debug)]
pub enum Signing {
    SshKey(Secret),
    /// An armored private key with no passphrase.
    GpgKey(Secret),
    /// A key in the user's own keyring.
    GpgKeyId(String),
}

impl Signing {
    pub(super) async fn sign(&self, commit: &str, timeout: Duration) -> Result<String> {
        const SIGN: [&str; 2] = ["--detach-sign", "--armor"];
        let gpg = || Program::new("gpg", timeout).args(["--batch", "--no-tty"]);
        match self {
            Self::SshKey(key) => {
                let key = private_file(key)?;
                let sign = Program::new("ssh-keygen", timeout)
                    .args(["-Y", "sign", "-n", "git", "-f"])
                    .args([key.path()]);
                sign.with(|command| command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false"))
                    .input(commit)
                    .run()
                    .await
            }
            Self::GpgKeyId(id) => gpg().args(SIGN).args(["--local-user", id]).input(commit).run().await,
            Self::GpgKey(key) => {
                let home = tempfile::Builder::new()
                    .prefix("fleetrender-")
                    .tempdir()
                    .context("cannot make a keyring in the temporary folder")?;
                let at_home = |program: Program| program.with(|command| command.env("GNUPGHOME", home.path()));
                let signature = match at_home(gpg())
                    .args(["--import"])
                    .input(key.read()?.expose_secret())
                    .run()
                    .await
                {
                    Ok(_) => at_home(gpg()).args(SIGN).input(commit).run().await,
                    failed => failed,
                };
                // gpg leaves an agent behind.
                let _ = at_home(Program::new("gpgconf", timeout))
                    .args(["--kill", "all"])
                    .run()
                    .await;
                signature
            }
        }
    }
}
