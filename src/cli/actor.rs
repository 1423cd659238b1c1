//! Who is at the keyboard, and why, for the record.

use crate::outside::postgres::WriteTx;
use crate::support::error::Result;
use crate::support::process::host_name;

/// As much as the database keeps.
const MAX_REASON: usize = 1000;

#[derive(clap::Args)]
pub struct Actor {
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = parse_reason)]
    reason: Option<String>,
}

impl Actor {
    /// What this transaction does is recorded as theirs.
    pub async fn sign(&self, tx: &mut WriteTx) -> Result<()> {
        tx.act_as(&name(), self.reason.as_deref()).await
    }
}

pub fn name() -> String {
    let user = ["SUDO_USER", "USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let user = user.unwrap_or_else(|| format!("uid{}", rustix::process::getuid().as_raw()));
    format!("{user}@{}", host_name())
}

fn parse_reason(text: &str) -> Result<String, String> {
    if text.chars().count() > MAX_REASON {
        return Err(format!(
            "it is longer than {MAX_REASON} characters; shorten it, or give a link to the details"
        ));
    }
    Ok(text.to_owned())
}
