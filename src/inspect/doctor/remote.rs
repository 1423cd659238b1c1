//! The remote, and the right to push to it.

use super::Report;
use crate::core::plan::Effect;
use crate::inspect::Level;
use crate::outside::git::{GitSettings, Repository};
use crate::outside::postgres::Db;
use crate::pass::preview::preview;
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::text::short;

pub(super) async fn check(git: &GitSettings, has_pull_requests: bool, report: &mut Report) -> Result<()> {
    let mut repository = Repository::open(git)?;
    let (tip, tree) = repository
        .read_tip(|objects, tip| Ok((tip, objects.tree(tip, &[])?)))
        .await?;
    if has_pull_requests && tip.is_none() {
        let error = Error::failed(format!(
            "the branch {} does not exist, and pull requests need it",
            git.branch
        ));
        return Err(error.hint("push a first commit to it, such as the output of `fleetrender init`"));
    }
    let place = tip.map_or_else(
        || "does not exist yet; the first pass makes it".to_owned(),
        |tip| format!("is at {}", short(&tip.to_string())),
    );
    report.ok("git", format!("the branch {} of {} {place}", git.branch, git.url));
    // With the default branch a pass refuses, which `check_ownership` reports.
    if tip.is_none()
        && !git.is_branch_default
        && let Some(warning) = repository.unrelated_branch_warning().await?
    {
        report.found("git", Level::Warning, warning.message, "check git.branch");
    }

    let commit = repository
        .commit(tip, tree, "Never pushed: made by fleetrender doctor\n")
        .await?;
    if git.signing.is_some() {
        report.ok("git", "the key signs commits");
    }
    if has_pull_requests {
        repository.rehearse_push(&git.new_side_branch(), commit, None).await?;
    } else {
        repository.rehearse_push(&git.branch, commit, tip).await?;
    }
    report.ok(
        "git",
        "a dry run of a push is accepted; branch protection shows only in a real one",
    );
    Ok(())
}

pub(super) async fn check_ownership(settings: &Settings, db: &Db, report: &mut Report) -> Result<()> {
    let preview = preview(settings, db, None).await?;
    if let Some(refusal) = preview.refusal {
        report.failed("git", refusal);
    } else if preview.plan.accepts_tip {
        report.ok("guard", "the database and the branch belong together");
    } else {
        let mut fix =
            "check database.url, git.branch and git.path; if they are right, see `fleetrender diff`".to_owned();
        if let Some(advice) = Effect::of_holds(&preview.plan.holds).advice() {
            fix += &format!("; {advice}");
        }
        report.found(
            "guard",
            Level::Warning,
            "this database does not know the branch's last commit, so differences are held",
            fix,
        );
    }
    Ok(())
}
