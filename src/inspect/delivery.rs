//! What the tracker stored, in words.

use super::why::Verdict;
use super::{Finding, Level};
use crate::core::tenant::TenantId;
use crate::outside::postgres::deliveries::{Deliveries, DeliveryRow, DeliveryStatus, OVERDUE, Progress, Step};
use crate::support::text::{count, duration};

impl Deliveries {
    pub fn summary(&self) -> String {
        if self.error.is_some() && self.applied + self.on_its_way + self.stuck == 0 {
            return format!("In Argo CD, which can't be seen: {} unknown", self.unknown);
        }
        let unknown = if self.unknown > 0 {
            format!(", {} unknown", self.unknown)
        } else {
            String::new()
        };
        let heading = match self.error {
            Some(_) => "In Argo CD, when it was last seen",
            None => "In Argo CD",
        };
        format!(
            "{heading}: {} applied, {} on the way, {} stuck{unknown}",
            self.applied, self.on_its_way, self.stuck
        )
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = Finding> {
        let problems = self.problems.iter().map(|group| {
            let place = match (&group.application, group.applications) {
                (Some(name), 1) => format!(" in {name}"),
                (Some(name), many) => format!(" in {many} Applications, such as {name}"),
                (None, _) => String::new(),
            };
            let reason = reason(group.object.as_deref(), Some(&group.message));
            let (topic, level, what) = match group.status {
                DeliveryStatus::Stuck => ("stuck", Level::Problem, "stuck".to_owned()),
                _ => (
                    "slow",
                    Level::Warning,
                    format!("on the way for over {}", duration(OVERDUE)),
                ),
            };
            let likewise = match group.similar_messages {
                0 => String::new(),
                more => format!("; and likewise for {more} more"),
            };
            let mut fix = format!("see `fleetrender why {}`", TenantId::new(&group.example));
            if group.application.is_none() {
                fix +=
                    "; if the Application exists, argo.token does not see it, or argo.repo_url is not its repository";
            }
            let tenants = count(group.tenants, "tenant");
            Finding::new(topic, level, format!("{tenants} {what}{place}{reason}{likewise}")).fix(fix)
        });
        problems.chain(
            self.error
                .iter()
                .map(|error| Finding::new("argo", Level::Warning, error)),
        )
    }
}

fn reason(object: Option<&str>, message: Option<&str>) -> String {
    [object, message]
        .into_iter()
        .flatten()
        .flat_map(|part| [": ", part])
        .collect()
}

/// A finding for each Application, and last the one that gives the verdict.
pub(super) fn steps(delivery: &DeliveryRow, is_live: bool) -> (Verdict, Vec<Finding>) {
    let place = delivery
        .application
        .as_ref()
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let reason = reason(delivery.object.as_deref(), delivery.message.as_deref());
    let subject = if delivery.is_removal { "its removal is " } else { "" };
    let (verdict, level, words) = match (delivery.status, delivery.healthy_since) {
        (DeliveryStatus::Applied, Some(since)) => {
            let (verdict, what) = if is_live {
                (Verdict::Serving, "serving")
            } else {
                (Verdict::Applied, "stopped")
            };
            (
                verdict,
                Level::Ok,
                format!("{what} since {} ({})", since.utc(), since.relative()),
            )
        }
        (DeliveryStatus::Applied, None) => (
            Verdict::Unhealthy,
            Level::Warning,
            format!("applied, and not healthy{place}{reason}"),
        ),
        (DeliveryStatus::OnItsWay, _) => (
            Verdict::OnItsWay,
            Level::Info,
            format!("{subject}on its way{place}{reason}"),
        ),
        (DeliveryStatus::Stuck, _) => (Verdict::Stuck, Level::Problem, format!("{subject}stuck{place}{reason}")),
        (DeliveryStatus::Unknown, _) => {
            let why = delivery.message.as_deref().unwrap_or_default();
            let words = format!("{subject}published, and whether it is applied is unknown: {why}");
            return (Verdict::Unknown, vec![Finding::new("cluster", Level::Warning, words)]);
        }
    };
    let step = |step: &Step| {
        let (level, what) = match step.progress {
            Progress::Healthy if delivery.is_removal => (Level::Ok, "applied"),
            Progress::Healthy => (Level::Ok, "applied and healthy"),
            Progress::Unhealthy => (Level::Warning, "applied, and not healthy"),
            Progress::Troubled if delivery.status == DeliveryStatus::Stuck => (Level::Problem, "stuck"),
            Progress::Troubled | Progress::OnItsWay => (Level::Info, "on its way"),
            Progress::Unknown => (Level::Warning, "unknown"),
        };
        let name = step.application.as_deref().unwrap_or("no Application");
        if step.is_old_place {
            let words = format!("{} ({name}), of the old place: {what}", step.role);
            return Finding::new("argo", level.min(Level::Warning), words);
        }
        Finding::new("argo", level, format!("{} ({name}): {what}", step.role))
    };
    let mut findings = Vec::from_iter(delivery.steps.iter().map(step));
    findings.push(Finding::new("cluster", level, words));
    let Some(error) = &delivery.tracking_error else {
        return (verdict, findings);
    };
    for finding in &mut findings {
        finding.level = Level::Info;
    }
    let doubt = format!("that is what was last seen: {error}");
    findings.push(Finding::new("argo", Level::Warning, doubt));
    let words = "published; how it is doing now is not known, since Argo CD can't be seen";
    findings.push(Finding::new("cluster", Level::Warning, words));
    (Verdict::Unknown, findings)
}
