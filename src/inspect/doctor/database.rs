//! The connection, rights, migrations and NOTIFY.

use super::Report;
use crate::inspect::Level;
use crate::outside::postgres::checks::Server;
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::{count, duration};

/// Returns whether the database is fit for the checks that follow.
pub(super) async fn check(settings: &Settings, db: &Db, report: &mut Report) -> bool {
    let connect = async {
        let mut tx = db.read().await?;
        let found = (tx.server().await?, tx.missing_rights().await?, tx.old_queues().await?);
        tx.commit().await.map(|()| found)
    };
    let Some((server, missing_rights, old_queues)) = report.attempt("connection", connect.await) else {
        return false;
    };
    report.ok(
        "connection",
        format!("Postgres {}, a primary, as {}", server.version, server.role),
    );
    for old in old_queues {
        let (level, evidence) = match (&old.triggers[..], old.writes) {
            ([], 0) => (Level::Info, "no write to it has been seen".to_owned()),
            ([], writes) => (
                Level::Warning,
                format!("something else has written {} in it", count(writes, "row")),
            ),
            (triggers, _) => (
                Level::Warning,
                format!("these triggers still write to it: {}", triggers.join(", ")),
            ),
        };
        let message = format!(
            "the table {} is another renderer's queue, which fleetrender does not read; {evidence}",
            old.name
        );
        report.found(
            "old queue",
            level,
            message,
            "switch that renderer off, then drop its triggers and the table",
        );
    }
    if !missing_rights.is_empty() {
        let fix = format!(
            "as the schema's owner, run `fleetrender migrate --grant {}`",
            server.role
        );
        report.found(
            "rights",
            Level::Problem,
            format!("{} lacks {}", server.role, missing_rights.join(", ")),
            fix,
        );
        return false;
    }
    if report
        .attempt("migrations", async { db.checked().await?.commit().await }.await)
        .is_none()
    {
        return false;
    }
    report.ok(
        "rights",
        "the role has all that the daemon needs in the schema fleetrender",
    );
    report.ok("migrations", "the schema fits this binary");
    let checked = check_queue(settings, db, &server, report).await;
    report.attempt("queue", checked).is_some()
}

async fn check_queue(settings: &Settings, db: &Db, server: &Server, report: &mut Report) -> Result<()> {
    let mut tx = db.read().await?;
    let (triggers_notify, state) = (tx.triggers_notify().await?, tx.slot_state(Slot::HelmRender).await?);
    tx.commit().await?;
    if state.is_leased()
        && settings
            .setup(Slot::HelmRender)
            .is_ok_and(|setup| state.has_other_setup(&setup))
    {
        let message = format!(
            "{} holds the lease with another source or git target",
            state.worker.unwrap_or_default()
        );
        report.found(
            "queue",
            Level::Warning,
            message,
            "run this with the daemon's settings, or stop that daemon",
        );
    }

    let poll = duration(settings.poll_interval);
    let database = settings.database()?;
    if !database.listen || !triggers_notify && !server.allows_two_phase {
        report.ok(
            "notify",
            format!("switched off; the poll finds each change within {poll}"),
        );
    } else if !does_notify_arrive(db).await {
        let message = "it does not arrive, as behind PgBouncer in transaction mode, \
                       so an idle daemon looks at the queue ten times a second";
        report.found(
            "notify",
            Level::Warning,
            message,
            "connect directly, or set database.listen to false",
        );
    } else if server.allows_two_phase {
        let message = "writers send none, as the server allows two-phase commit; an idle daemon looks at the queue ten times a second";
        report.ok("notify", message);
    } else {
        report.ok("notify", "it arrives");
    }
    for name in database.url()?.unknown {
        let message = format!("the parameter {name} of database.url is unknown, and is ignored");
        report.found(
            "connection",
            Level::Info,
            message,
            "take it out, unless another program needs it",
        );
    }
    Ok(())
}

/// On a channel of its own, so that neither wakes the other: the daemon, or this check.
async fn does_notify_arrive(db: &Db) -> bool {
    let channel = format!("fleetrender_doctor_{}", fastrand::u32(..));
    db.listen(&channel)
        .await
        .is_ok_and(|listener| listener.gets_notifications)
}
