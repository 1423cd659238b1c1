//! How far one Application has brought one of a tenant's listings, or its removal. Pure.
//!
//! Trouble becomes "stuck" by lasting, which the view `fleetrender.delivery_states` decides on the database's clock.

use crate::core::fleet::{FilePath, Listing, Policy};
use crate::outside::argo::{Application, Resource};
use crate::outside::postgres::deliveries::{Progress, Step};
use crate::support::text::{fingerprint, one_line};

/// What one file says of one tenant at the tip.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub file: &'a FilePath,
    /// None if the tenant has left it.
    pub listing: Option<&'a Listing>,
}

impl Change<'_> {
    fn fingerprint(self) -> Option<String> {
        let listing = self.listing?;
        Some(fingerprint(
            [&*listing.text]
                .into_iter()
                .chain(listing.policy.as_deref().map(Policy::id)),
        ))
    }
}

/// Whether the revision that the Application compared has the change, byte for byte.
#[derive(Clone, Copy)]
pub enum Compared<'a> {
    Has,
    Lacks,
    /// It has compared none.
    Nothing,
    /// Why that revision can't be read from git.
    Unreadable(&'a str),
}

pub type Words = (String, Option<String>);

pub fn missing(change: Change, role: &str) -> Step {
    let message = format!("no {role} Application reads {}", change.file);
    step(change, role, None, Progress::Troubled, Some((message, None)))
}

/// `earlier` is what was last said of this tenant, in any of its Applications. `scrub` redacts a message.
pub fn judge(
    change: Change,
    role: &str,
    application: &Application,
    compared: Compared,
    earlier: &[Step],
    scrub: impl Fn(&str) -> String,
) -> Step {
    let (name, fingerprint) = (application.name().name, change.fingerprint());
    let is_same = |step: &&Step| step.application.as_ref() == Some(&name) && step.fingerprint == fingerprint;
    let was = earlier.iter().find(is_same).map(|step| step.progress);
    let namespace = change.listing.map(|listing| &*listing.namespace);
    let is_applied = match compared {
        Compared::Lacks => false,
        Compared::Has if application.status.sync.status == "Synced" => true,
        // A neighbour's change, or its trouble, takes nothing from a tenant that has arrived.
        _ => was >= Some(Progress::Unhealthy) && !namespace.is_some_and(|it| has_lost_an_object(application, it)),
    };
    let (progress, words) = if is_applied {
        match namespace.and_then(|it| sickness(application, it, was == Some(Progress::Healthy))) {
            None => (Progress::Healthy, None),
            words => (Progress::Unhealthy, words),
        }
    } else if let Some(words) = trouble(application) {
        (Progress::Troubled, Some(words))
    } else {
        let operation = &application.status.operation_state;
        let (progress, message) = match compared {
            Compared::Unreadable(error) => (Progress::Unknown, error),
            Compared::Lacks | Compared::Nothing => (Progress::OnItsWay, "Argo CD has not seen the commit yet"),
            // Automatic sync can be off, and can miss a commit that comes during a sync.
            Compared::Has if operation.phase != "Running" => {
                (Progress::Troubled, "out of sync, and no sync is running")
            }
            Compared::Has if operation.message.is_empty() => (Progress::OnItsWay, "a sync is running"),
            Compared::Has => (Progress::OnItsWay, &*operation.message),
        };
        (progress, Some((message.to_owned(), None)))
    };
    step(
        change,
        role,
        Some(name),
        progress,
        words.map(|(message, object)| (scrub(&message), object)),
    )
}

fn step(change: Change, role: &str, application: Option<String>, progress: Progress, words: Option<Words>) -> Step {
    let (message, object) = words.unzip();
    Step {
        role: one_line(role, 63),
        application,
        file: change.file.clone(),
        fingerprint: change.fingerprint(),
        progress,
        message: message.map(|message| one_line(&message, 1000)),
        object: object.flatten().map(|object| one_line(&object, 400)),
    }
}

/// Health is left out: an Application whose sync fails is often Healthy.
pub fn trouble(application: &Application) -> Option<Words> {
    let status = &application.status;
    // A SyncError only repeats the operation, which says more.
    if let Some(error) = status
        .conditions
        .iter()
        .find(|it| it.kind.ends_with("Error") && it.kind != "SyncError")
    {
        return Some((error.message.clone(), None));
    }
    let operation = &status.operation_state;
    let has_failed = matches!(&*operation.phase, "Failed" | "Error") && status.sync.status != "Synced";
    if has_failed || operation.phase == "Running" && operation.retry_count > 0 {
        return Some(
            match operation
                .sync_result
                .resources
                .iter()
                .find(|object| object.status == "SyncFailed")
            {
                Some(object) => (object.message.clone(), Some(object.to_string())),
                None => (operation.message.clone(), None),
            },
        );
    }
    let refusal = status.conditions.iter().find(|condition| condition.kind == "SyncError");
    let message = refusal.map(|condition| &*condition.message);
    let message = message.or((status.sync.status == "Unknown").then_some("Argo CD can't compare it"));
    message.map(|message| (message.to_owned(), None))
}

fn is_in(object: &Resource, namespace: &str) -> bool {
    object.namespace == namespace || object.kind == "Namespace" && object.name == namespace
}

/// A missing object does not lower its Application's health.
fn has_lost_an_object(application: &Application, namespace: &str) -> bool {
    let status = &application.status;
    let is_missing = |object: &&Resource| object.health.as_ref().is_some_and(|health| health.status == "Missing");
    let refused = status
        .operation_state
        .sync_result
        .resources
        .iter()
        .filter(|object| object.status == "SyncFailed");
    status
        .resources
        .iter()
        .filter(is_missing)
        .chain(refused)
        .any(|object| is_in(object, namespace))
}

/// Goes by the objects in the tenant's namespace, so that a sick neighbour does not count. An Application
/// with none, such as the proxy's, is shared: all of it counts, but its rollouts unsettle nobody.
fn sickness(application: &Application, namespace: &str, was_healthy: bool) -> Option<Words> {
    let (health, objects) = (&application.status.health, &application.status.resources);
    if health.status == "Healthy" {
        return None;
    }
    let is_own = |object: &Resource| is_in(object, namespace);
    let is_shared = !objects.iter().any(is_own);
    if is_shared && was_healthy && health.status == "Progressing" {
        return None;
    }
    let sick = objects
        .iter()
        .filter_map(|object| Some((object, object.health.as_ref()?)));
    let sick = Vec::from_iter(sick.filter(|(_, health)| health.status != "Healthy"));
    let worst = sick.iter().filter(|(object, _)| is_shared || is_own(object));
    let (object, health) = match worst.min_by_key(|(_, health)| health.status != "Degraded") {
        Some((object, health)) => (Some(object.to_string()), *health),
        None if sick.is_empty() => (None, health),
        None => return None,
    };
    let status = if health.status.is_empty() {
        "Unknown"
    } else {
        &health.status
    };
    Some((
        if health.message.is_empty() {
            status.to_owned()
        } else {
            format!("{status}: {}", health.message)
        },
        object,
    ))
}
