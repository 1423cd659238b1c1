//! The token's rights at the git host, and whether it allows the method of merging.

use super::Report;
use crate::core::review::MergeMethod;
use crate::inspect::Level;
use crate::outside::git::{GitSettings, Repository};
use crate::outside::host::{Host, HostSettings};
use crate::pass::log_in;
use crate::support::error::Result;

pub(super) const TOPIC: &str = "pull requests";

pub(super) async fn check(settings: &HostSettings, git: &GitSettings, report: &mut Report) -> Result<()> {
    let mut host = Host::new(settings);
    log_in(&mut host, &mut Repository::open(git)?).await?;
    let rights = host.rights().await?;
    if rights.obstacles.is_empty() {
        let site = &settings.site;
        report.ok(
            TOPIC,
            format!("{} accepts the token for {}", site.api_url, site.repository),
        );
    }
    for (obstacle, fix) in rights.obstacles {
        report.found(TOPIC, Level::Problem, obstacle, fix);
    }

    let method = settings.merge.as_str();
    match (rights.merge_obstacle, rights.methods) {
        _ if settings.merge == MergeMethod::Never => report.ok(TOPIC, "a person merges each request"),
        (Some((obstacle, fix)), _) => report.found(TOPIC, Level::Problem, obstacle, fix),
        (None, Some(methods)) if methods.contains(&settings.merge) => {
            report.ok(TOPIC, format!("the repository allows the merge method {method}"));
        }
        (None, Some(methods)) => {
            let choices = methods.iter().chain([&MergeMethod::Never]).map(|it| it.as_str());
            let fix = format!("set pull_requests.merge to {}", Vec::from_iter(choices).join(" or "));
            let message = format!("the repository does not allow the merge method {method}");
            report.found(TOPIC, Level::Problem, message, fix);
        }
        (None, None) => {
            let message = "the host does not tell this token which merge methods it allows";
            report.found(
                TOPIC,
                Level::Info,
                message,
                format!("check that {method} is one of them"),
            );
        }
    }
    Ok(())
}
