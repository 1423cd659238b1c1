//! The whole pipeline in one temporary folder: a private Postgres, a local remote and the real daemon.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::postgres;
use super::tour::MONITORING;
use crate::outside::postgres::holds::WaitingCounts;
use crate::outside::postgres::migrate::Migration;
use crate::outside::postgres::rollouts::RolloutRow;
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Context, Error, Result};
use crate::support::process::{Program, Service};

const POPULATE: &str = include_str!("../../../assets/fleet/populate.sql");
const SETTINGS: &str = include_str!("../../../assets/fleet/demo.yaml");
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Demo {
    /// Each with its log.
    services: Vec<(Service, PathBuf)>,
    folder: TempDir,
    programs: PathBuf,
    db: Option<Db>,
}

impl Demo {
    pub fn new() -> Result<Self> {
        // Not TMPDIR: a socket's path must be short, and under root another user must reach it.
        let folder = tempfile::Builder::new().prefix("fleetrender-demo-").tempdir_in("/tmp");
        let folder = folder.context("cannot make a folder in /tmp")?;
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o711))
            .context("cannot make a folder in /tmp")?;
        Ok(Self {
            services: Vec::new(),
            folder,
            programs: PathBuf::new(),
            db: None,
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn config(&self) -> PathBuf {
        self.path("fleetrender.yaml")
    }

    pub fn remote(&self) -> PathBuf {
        self.path("fleet.git")
    }

    fn database_url(&self) -> String {
        format!(
            "postgresql://postgres@localhost:5432/postgres?host={}",
            self.path("postgres").display()
        )
    }

    pub fn psql(&self) -> String {
        format!("{} '{}'", self.programs.join("psql").display(), self.database_url())
    }

    /// Returns false if there is no Postgres here, so that `install_postgres` is needed.
    pub async fn find_postgres(&mut self) -> bool {
        postgres::find()
            .await
            .map(|programs| self.programs = programs)
            .is_some()
    }

    pub async fn install_postgres(&mut self) -> Result<()> {
        postgres::install(&self.path("conda"))
            .await
            .map(|programs| self.programs = programs)
    }

    /// Starts Postgres, migrates it and fills it, and makes an empty remote.
    pub async fn prepare(&mut self, tenants: u32) -> Result<()> {
        let log = self.path("postgres.log");
        self.services.push((
            postgres::start(&self.programs, &self.path("postgres"), &log).await?,
            log,
        ));
        git(
            &self.remote(),
            &[
                "init",
                "--quiet",
                "--bare",
                "--object-format=sha1",
                "--initial-branch=main",
                "--template=",
            ],
        )
        .await?;
        let config = SETTINGS.replace("__DATABASE_URL__", &self.database_url());
        std::fs::write(self.config(), config).context("cannot write the settings")?;
        let settings = Settings::from_file(&self.config())?;
        let db = self.db.insert(Db::new(settings.database()?.clone())).clone();
        self.wait_for("Postgres", async |_| Ok(db.read().await.ok().map(drop)))
            .await?;
        db.migrate(&Migration {
            wants_reference: true,
            notify: None,
            capacity: settings.capacity,
            grantees: Vec::new(),
        })
        .await?;
        self.sql(MONITORING).await?;
        self.sql(&POPULATE.replace(":tenants", &tenants.to_string())).await
    }

    pub fn start_daemon(&mut self) -> Result<()> {
        let program = std::env::current_exe().context("cannot find this program")?;
        let daemon = Program::new(program, Duration::from_secs(20))
            .args([Path::new("run"), Path::new("--config"), &self.config()])
            .with(|command| {
                // The user's own settings must not point the demo at a real database or remote.
                let ours = std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("FLEETRENDER_"));
                ours.fold(
                    command.env_remove("RENDER_STALE_AFTER_SECONDS").env_remove("RUST_LOG"),
                    |command, (name, _)| command.env_remove(name),
                )
            });
        let log = self.path("daemon.log");
        self.services.push((daemon.serve(&log)?, log));
        Ok(())
    }

    /// Where the daemon says that it listens.
    pub fn address(&self) -> Option<String> {
        let log = std::fs::read_to_string(self.path("daemon.log")).ok()?;
        Some(
            log.split_once("listening address=")?
                .1
                .split_whitespace()
                .next()?
                .to_owned(),
        )
    }

    fn db(&self) -> Result<&Db> {
        self.db
            .as_ref()
            .ok_or_else(|| Error::failed("the demo has no database yet"))
    }

    /// Runs statements in one transaction.
    pub async fn sql(&self, sql: &str) -> Result<()> {
        let mut tx = self.db()?.write().await?;
        tx.script(sql).await?;
        tx.commit().await
    }

    /// Read from the file, since starting git would take longer than what is being timed.
    pub fn tip(&self) -> Option<String> {
        std::fs::read_to_string(self.remote().join("refs/heads/main"))
            .ok()
            .map(|commit| commit.trim().to_owned())
    }

    /// Waits for the remote's branch to leave `old`, and returns where it went.
    pub async fn next_commit(&mut self, old: Option<&str>) -> Result<String> {
        self.wait_for("a commit", async |demo| {
            Ok(demo.tip().filter(|tip| Some(tip.as_str()) != old))
        })
        .await
    }

    /// Waits until every request has been served.
    pub async fn settle(&mut self) -> Result<WaitingCounts> {
        self.wait_for("the queue to empty", async |demo| {
            let mut tx = demo.db()?.read().await?;
            let state = tx.slot_state(Slot::HelmRender).await?;
            let counts = tx.waiting_counts().await?;
            tx.commit().await?;
            Ok((state.waiting == 0).then_some(counts))
        })
        .await
    }

    /// Waits for the latest rollout to be as `accept` likes it.
    pub async fn rollout(&mut self, accept: impl Fn(&RolloutRow) -> bool) -> Result<RolloutRow> {
        self.wait_for("the rollout", async |demo| {
            let mut tx = demo.db()?.read().await?;
            let rollout = tx.latest_rollout().await?;
            tx.commit().await?;
            Ok(rollout.filter(&accept))
        })
        .await
    }

    /// What `git log` says of a range of commits, with these options.
    pub async fn log(&self, range: &str, options: &[&str]) -> Result<String> {
        git(
            &self.remote(),
            &[
                &[
                    "log",
                    "--no-color",
                    "--no-ext-diff",
                    "--no-show-signature",
                    "--reverse",
                    "--format=%h %s",
                ],
                options,
                &[range],
            ]
            .concat(),
        )
        .await
    }

    pub fn check_services(&mut self) -> Result<()> {
        match self
            .services
            .iter_mut()
            .find_map(|(service, log)| service.has_ended().then_some(&*log))
        {
            Some(log) => Err(Error::failed(format!(
                "a program of the demo has ended. It said:\n{}",
                std::fs::read_to_string(log).unwrap_or_default()
            ))),
            None => Ok(()),
        }
    }

    async fn wait_for<T>(&mut self, what: &str, look: impl AsyncFn(&Self) -> Result<Option<T>>) -> Result<T> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if let Some(found) = look(self).await? {
                return Ok(found);
            }
            self.check_services()?;
            tokio::time::sleep((started.elapsed() / 20).max(Duration::from_millis(2))).await;
        }
        let log = std::fs::read_to_string(self.path("daemon.log")).unwrap_or_default();
        Err(Error::failed(format!(
            "gave up waiting for {what}. The daemon said:\n{log}"
        )))
    }

    /// Stops the daemon and then Postgres, and deletes the folder.
    pub async fn clean_up(mut self) {
        while let Some((service, _)) = self.services.pop() {
            service.stop().await;
        }
    }
}

async fn git(repository: &Path, arguments: &[&str]) -> Result<String> {
    Program::new("git", Duration::from_secs(60))
        .with(|git| git.env("GIT_DIR", repository).env("GIT_DEFAULT_REF_FORMAT", "files"))
        .args(arguments)
        .run()
        .await
}
