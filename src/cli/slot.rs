//! `request`, `pause` and `resume`: the same updates of the queue that an operator can make in psql.

use std::process::ExitCode;
use std::time::Duration;

use super::actor::Actor;
use super::output::{busy, say};
use crate::outside::postgres::{Db, Slot};
use crate::support::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The loop to act on
    #[arg(long, default_value = "helm_render")]
    slot: Slot,
    #[command(flatten)]
    actor: Actor,
}

impl Args {
    pub async fn request(self, db: &Db) -> Result<ExitCode> {
        let slot = self.slot.as_str();
        match self.set_status(db, "pending").await?.as_str() {
            "disabled" => say!(
                "{slot} is paused. The request is kept until {}.",
                self.slot.resume_command()
            ),
            _ => say!("Asked {slot} for a full pass."),
        }
        Ok(ExitCode::SUCCESS)
    }

    pub async fn pause(self, db: &Db) -> Result<ExitCode> {
        self.set_status(db, "disabled").await?;
        let ending = async {
            loop {
                let mut tx = db.read().await?;
                let state = tx.slot_state(self.slot).await?;
                tx.commit().await?;
                if !state.is_pushing || !state.is_paused {
                    return Result::<bool>::Ok(state.is_paused);
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        if !busy("waiting for the pass under way", ending).await? {
            return Err(crate::support::error::Error::failed(
                "somebody resumed the slot before its pass had ended",
            ));
        }
        say!(
            "Paused {}. Changes wait until {}.",
            self.slot.as_str(),
            self.slot.resume_command()
        );
        Ok(ExitCode::SUCCESS)
    }

    pub async fn resume(self, db: &Db) -> Result<ExitCode> {
        let status = self.set_status(db, "idle").await?;
        say!("Resumed {}; it is {status}.", self.slot.as_str());
        Ok(ExitCode::SUCCESS)
    }

    async fn set_status(&self, db: &Db, status: &str) -> Result<String> {
        let mut tx = db.write().await?;
        tx.check_schema().await?;
        self.actor.sign(&mut tx).await?;
        let status = tx.set_status(self.slot, status).await?;
        tx.commit().await?;
        Ok(status)
    }
}
