//! A secret setting: given outright, or in a file that is read again at each use so that it can be rotated.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use crate::support::error::{Context, Error, Result};
use crate::support::text::decode;

#[derive(Clone, Debug)]
pub enum Secret {
    Value(SecretString),
    File { key: String, path: PathBuf },
}

impl Secret {
    /// The secret without the line ends and blanks that an editor or `echo` leaves around it.
    pub fn read(&self) -> Result<SecretString> {
        let text = match self {
            Self::Value(value) => value.expose_secret().to_owned(),
            Self::File { key, path } => {
                let activity = format!("cannot read {key} ({})", path.display());
                let text = decode(&std::fs::read(path).context(&activity)?).context(&activity)?;
                if text.trim().is_empty() {
                    return Err(Error::failed(format!("{activity}: the file is empty")));
                }
                text
            }
        };
        Ok(text.trim().replace("\r\n", "\n").into())
    }
}
