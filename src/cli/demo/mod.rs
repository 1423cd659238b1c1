mod pipeline;
mod postgres;
mod tour;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cli::output::{GOOD, STRONG, WARNING, busy, note, patch_line, say};
use crate::daemon::with_stop_signal;
use crate::support::error::{Context, Result};
use crate::support::text::{count, duration};
use pipeline::Demo;
use tour::{ACCIDENT, BAD_VERSION, CHANGES, GOOD_VERSION, REPAIR, Step, WAY_BACK};

/// A change of so few tenants is no rollout.
const DEFAULT_THRESHOLD: u32 = 5;

/// See the whole pipeline on a private Postgres and a local repository
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fleetrender demo\n  fleetrender demo --tenants 23000 --exit")]
pub struct Args {
    /// The size of the fleet
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    tenants: u32,
    /// End after the tour, instead of staying up to be played with
    #[arg(long)]
    exit: bool,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        with_stop_signal(async |stop| self.run_until(stop).await).await
    }

    async fn run_until(&self, stop: &CancellationToken) -> Result<ExitCode> {
        let mut hangup = signal(SignalKind::hangup()).context("cannot listen for signals")?;
        let mut demo = Demo::new()?;
        let result = tokio::select! {
            result = self.show(&mut demo) => result,
            () = stop.cancelled() => Ok(()),
            _ = hangup.recv() => Ok(()),
        };
        busy("cleaning up", demo.clean_up()).await;
        result.map(|()| ExitCode::SUCCESS)
    }

    async fn show(&self, demo: &mut Demo) -> Result<()> {
        if !demo.find_postgres().await {
            note("No Postgres server is installed here. Trying to get one from conda-forge, for this run only.");
            busy("installing Postgres", demo.install_postgres()).await?;
        }
        busy(
            "starting a private Postgres and loading the fleet",
            demo.prepare(self.tenants),
        )
        .await?;
        say!(
            "{STRONG}The daemon starts{STRONG:#}, with {} in Postgres and an empty local remote",
            count(self.tenants, "tenant")
        );
        let started = Instant::now();
        demo.start_daemon()?;
        let mut tip = busy("rendering", demo.next_commit(None)).await?;
        let took = started.elapsed();
        show_commit(&demo.log(&tip, &["--shortstat"]).await?, took);
        demo.settle().await?;

        for step in &CHANGES {
            let committed = take(demo, step).await?;
            let next = demo.next_commit(Some(&tip)).await?;
            let took = committed.elapsed();
            show_commit(
                &demo
                    .log(&format!("{tip}..{next}"), &["--patch", "--unified=0", "--no-prefix"])
                    .await?,
                took,
            );
            demo.settle().await?;
            tip = next;
        }
        // Losing the only tenant is no mass change.
        for step in if self.tenants > 1 { &[ACCIDENT, REPAIR][..] } else { &[] } {
            take(demo, step).await?;
            let held = demo.settle().await?.held_tenants;
            let commits = if demo.tip().as_ref() == Some(&tip) {
                "no commit"
            } else {
                "a commit"
            };
            say!("  {WARNING}=> {commits}, {} held{WARNING:#}", count(held, "tenant"));
        }
        if self.tenants > DEFAULT_THRESHOLD {
            show_rollouts(demo).await?;
            tip = demo.tip().unwrap_or(tip);
        }
        if self.exit { Ok(()) } else { stay_up(demo, tip).await }
    }
}

async fn show_rollouts(demo: &mut Demo) -> Result<()> {
    for step in [GOOD_VERSION, BAD_VERSION] {
        take(demo, &step).await?;
        demo.settle().await?;
        let mut shown = 0;
        let rollout = loop {
            let rollout = demo
                .rollout(|it| it.wave > shown || it.has_failed() || it.ended_at.is_some())
                .await?;
            for (wave, tenants, _) in rollout.wave_rows().take(rollout.wave).skip(shown) {
                say!(
                    "  {GOOD}=> wave {wave} of {}: {}{GOOD:#}",
                    rollout.waves,
                    count(tenants, "tenant")
                );
            }
            shown = rollout.wave;
            if rollout.has_failed() || rollout.ended_at.is_some() {
                break rollout;
            }
        };
        let style = if rollout.has_failed() { WARNING } else { GOOD };
        say!("  {style}=> {}: {}{style:#}", rollout.status, rollout.message);
        demo.settle().await?;
    }
    let tip = demo.tip().unwrap_or_default();
    let committed = take(demo, &WAY_BACK).await?;
    let next = demo.next_commit(Some(&tip)).await?;
    show_commit(&demo.log(&format!("{tip}..{next}"), &[]).await?, committed.elapsed());
    demo.settle().await.map(drop)
}

/// Returns when the transaction committed.
async fn take(demo: &Demo, step: &Step) -> Result<Instant> {
    say!("\n{STRONG}{}{STRONG:#}", step.title);
    step.sql.lines().for_each(|line| say!("  {line}"));
    demo.sql(step.sql).await?;
    Ok(Instant::now())
}

fn show_commit(log: &str, took: Duration) {
    let (subject, rest) = log.split_once('\n').unwrap_or((log, ""));
    say!(
        "  {GOOD}=> {subject}{GOOD:#}, on the remote after {STRONG}{}{STRONG:#}",
        duration(took)
    );
    for line in rest.lines() {
        match line.strip_prefix("diff --git ") {
            Some(paths) => say!("     {}", paths.split(' ').next().unwrap_or_default()),
            None if line.starts_with("+++") || line.starts_with("---") => {}
            None if line.starts_with(['+', '-', ' ']) => say!("     {}", patch_line(line)),
            None => {}
        }
    }
}

async fn stay_up(demo: &mut Demo, mut tip: String) -> Result<()> {
    let program = std::env::current_exe().context("cannot find this program")?;
    say!("\n{STRONG}Your turn.{STRONG:#} In another terminal:");
    say!("  {}", demo.psql());
    say!("  {} --config {} status", program.display(), demo.config().display());
    say!("  git -C {} log --stat", demo.remote().display());
    say!("  http://{}/", demo.address().unwrap_or_default());
    say!("New commits show here. Ctrl-C stops everything and deletes it.");
    loop {
        demo.check_services()?;
        if let Some(next) = demo.tip().filter(|next| *next != tip) {
            demo.log(&format!("{tip}..{next}"), &[])
                .await?
                .lines()
                .for_each(|commit| say!("  {GOOD}=> {commit}{GOOD:#}"));
            tip = next;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
