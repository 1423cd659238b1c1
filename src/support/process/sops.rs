//! Decrypts with the `sops` program, which knows age, PGP and every KMS.

use std::path::Path;
use std::time::Duration;

use super::Program;
use crate::support::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

/// `keys` is a folder with age's `keys.txt`, and GnuPG's home. The plain text never touches the disk.
pub async fn decrypt(yaml: &str, keys: Option<&Path>) -> Result<String> {
    let mut sops = Program::new("sops", TIMEOUT)
        .args([
            "--decrypt",
            "--input-type",
            "yaml",
            "--output-type",
            "yaml",
            "/dev/stdin",
        ])
        .input(yaml);
    if let Some(folder) = keys {
        sops = sops.with(|command| {
            command
                .env("SOPS_AGE_KEY_FILE", folder.join("keys.txt"))
                .env("GNUPGHOME", folder)
        });
    }
    let output = sops.output().await?;
    if output.is_success {
        return Ok(output.stdout);
    }
    // What sops says is not passed on, since it quotes any value that was added to the file in clear.
    let cause = if output.stderr.contains("Failed to get the data key") {
        "no key fits; set SOPS_AGE_KEY_FILE, or pass --sops-keys-dir"
    } else if output.stderr.contains("MAC mismatch") {
        "its MAC does not match, so it was changed without sops; restore it, and edit it with sops"
    } else {
        "it is damaged, or was changed without sops; `sops --decrypt` on the file says more"
    };
    Err(Error::failed(format!("sops cannot decrypt it: {cause}")))
}
