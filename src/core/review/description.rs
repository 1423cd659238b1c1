//! A request's title and description, written for its reviewer.
//!
//! Text from rows appears only in code spans. There it is no Markdown, no mention and no command to the host.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::MergeMethod;
use crate::core::layout::FilePath;
use crate::core::plan::{Action, Change, KeyChange, Plan, Record, Spending, Subject};
use crate::core::tenant::TenantId;
use crate::support::text::{count, one_line};

/// In bytes. With the summary they stay well under GitHub's 65,536 characters, the least of the hosts' limits.
const ROOM_FOR_CHANGES: usize = 40_000;
const ROOM_FOR_OTHER_LISTS: usize = 4_000;
const MAX_NAMED: usize = 20;
const MAX_KEYS: usize = 20;
const MAX_TITLE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub title: String,
    pub body: String,
}

/// A commit, as its reviewer is told of it.
pub struct Contents<'a> {
    pub plan: &'a Plan,
    pub records: &'a [Record],
    /// The files in which it undoes somebody's edit.
    pub drifted: &'a BTreeSet<FilePath>,
    pub subject: &'a str,
    pub prefix: &'a str,
    pub method: MergeMethod,
}

impl Description {
    pub fn of(contents: &Contents<'_>) -> Self {
        let Contents { plan, drifted, .. } = *contents;
        // The rest are of restored tenants, which the list of files stands for.
        let records = &contents.records[..plan.changes.len()];
        let files = plan
            .rewrites
            .union(drifted)
            .map(|file| format!("- {}", code(&file.text())));
        let sections = [
            summary(contents),
            section("Changes", changes(records), ROOM_FOR_CHANGES),
            section("Edited by hand, and put right", files.collect(), ROOM_FOR_OTHER_LISTS),
            section("Who asked", requesters(records), ROOM_FOR_OTHER_LISTS),
            section(
                "What the guard let through",
                let_through(plan, records),
                ROOM_FOR_OTHER_LISTS,
            ),
            section("Not in this request", left_out(plan), ROOM_FOR_OTHER_LISTS),
            footer(contents.method),
        ];
        let sections = Vec::from_iter(sections.into_iter().filter(|it| !it.is_empty()));
        Self {
            title: title(contents),
            body: sections.join("\n\n"),
        }
    }

    /// The body, with why fleetrender has closed the request.
    pub fn closed(&self, reason: &str) -> String {
        format!("{}\n\n---\n\n{}", closing_words(reason), self.body)
    }
}

pub fn closing_words(reason: &str) -> String {
    format!("**Closed by fleetrender:** {reason}. Whatever is still to be published goes in a new request.")
}

/// A title has no code spans, so it names tenants only if their ids are plain.
fn title(
    Contents {
        subject, prefix, plan, ..
    }: &Contents<'_>,
) -> String {
    let is_plain = |tenant: &TenantId| {
        let id = tenant.as_str();
        id.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) && !id.to_lowercase().starts_with("gh-")
    };
    let names_odd_id = |change: &Change| !is_plain(&change.tenant) && subject.contains(&change.tenant.to_string());
    if plan.changes.iter().any(names_odd_id) {
        return one_line(
            &format!("{prefix}Change {}", count(plan.changes.len(), "tenant")),
            MAX_TITLE,
        );
    }
    one_line(subject, MAX_TITLE)
}

fn summary(Contents { plan, .. }: &Contents<'_>) -> String {
    if plan.changes.is_empty() {
        return "This request puts right files that were edited outside fleetrender. No row has changed.".into();
    }
    let mut actions: BTreeMap<Action, usize> = BTreeMap::new();
    for change in &plan.changes {
        *actions.entry(change.action).or_default() += 1;
    }
    let actions = actions.iter().map(|(action, n)| format!("{n} {}", done(*action)));
    let clusters = BTreeSet::from_iter(plan.changes.iter().flat_map(Change::clusters));
    let mut summary = format!(
        "**{} on {}:** {}.",
        count(plan.changes.len(), "tenant"),
        count(clusters.len(), "cluster"),
        Vec::from_iter(actions).join(", ")
    );
    if let namespaces @ 1.. = plan.changes.iter().flat_map(Change::places_left).count() {
        let namespaces = count(namespaces, "namespace");
        summary += &format!("\n\n**Once it is merged, Argo CD deletes {namespaces}, with any volumes there.**");
    }
    let rollout = plan.changes.iter().find_map(|change| change.rollout);
    match (&plan.rollouts.note, rollout) {
        (Some(note), _) => summary += &format!("\n\n{note}"),
        (None, Some(rollout)) => summary += &format!("\n\nIt is a part of rollout {rollout}."),
        (None, None) => {}
    }
    summary
}

fn done(action: Action) -> &'static str {
    match action {
        Action::Add => "added",
        Action::Update => "updated",
        Action::Stop => "stopped",
        Action::Leave => "stopped now and removed after the grace",
        Action::Move => "moved",
        Action::Remove => "removed",
    }
}

/// Tenants with the same change share an item. The gravest come first, so that they are the last to be cut off.
fn changes(records: &[Record]) -> Vec<String> {
    let mut groups: HashMap<(Action, &[KeyChange]), Vec<&Change>> = HashMap::new();
    for Record { change, details } in records {
        groups.entry((change.action, &details.keys)).or_default().push(change);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|((action, _), changes)| (std::cmp::Reverse((*action, changes.len())), &changes[0].tenant));

    let item = |((action, keys), changes): ((Action, &[KeyChange]), Vec<&Change>)| {
        let with_place = |change: &&Change| format!("{} in {}", code(change.tenant.as_str()), code(&change.place()));
        let mut item = format!(
            "- **{} {}:** {}",
            count(changes.len(), "tenant"),
            done(action),
            some_of(changes.iter().map(with_place))
        );
        item.extend(keys.iter().take(MAX_KEYS).map(key_line));
        if keys.len() > MAX_KEYS {
            item += &format!("\n  - and {}", count(keys.len() - MAX_KEYS, "more key"));
        }
        item
    };
    groups.into_iter().map(item).collect()
}

fn key_line(KeyChange { key, from, to }: &KeyChange) -> String {
    let [from, to] = [from, to].map(|value| value.as_deref().map_or("unset".into(), code));
    format!("\n  - {}: {from} → {to}", code(key))
}

fn requesters(records: &[Record]) -> Vec<String> {
    let mut writers: BTreeMap<&str, Vec<&TenantId>> = BTreeMap::new();
    for Record { change, details } in records {
        for name in &details.requested_by {
            writers.entry(name).or_default().push(&change.tenant);
        }
    }
    let item = |(name, asked_for): (&str, Vec<&TenantId>)| format!("- {}: {}", code(name), tenants(&asked_for));
    writers.into_iter().map(item).collect()
}

fn let_through(plan: &Plan, records: &[Record]) -> Vec<String> {
    let Spending {
        disrupted,
        stopped,
        changes,
        additions,
    } = &plan.spending;
    let spent = [
        (disrupted.len() as u64, "guard.max_disruptions"),
        (stopped.len() as u64, "guard.max_stops"),
        (*changes, "guard.max_changes"),
        (*additions, "guard.max_additions"),
    ];
    let spent = spent.into_iter().filter(|(n, _)| *n > 0);
    let mut items = Vec::from_iter(spent.map(|(n, budget)| format!("- {} within `{budget}`", count(n, "tenant"))));

    let mut approvers: BTreeMap<_, Vec<&TenantId>> = BTreeMap::new();
    for Record { change, details } in records {
        if let Some(approver) = &details.approver {
            approvers.entry(approver).or_default().push(&change.tenant);
        }
    }
    for (approver, released) in approvers {
        let mut item = format!("- Released by {}: {}", code(&approver.approved_by), tenants(&released));
        item.extend(approver.reason.iter().map(|it| format!("\n  - Reason: {}", code(it))));
        items.push(item);
    }
    if items.is_empty() && !records.is_empty() {
        items.push("- All of it. None of it counts against a budget.".into());
    }
    items
}

/// It gives no reasons, since a bad row's may quote a value.
fn left_out(plan: &Plan) -> Vec<String> {
    let mut causes: BTreeMap<&str, Vec<&Subject>> = BTreeMap::new();
    for hold in &plan.holds {
        causes.entry(hold.cause.as_str()).or_default().push(&hold.subject);
    }
    let item = |(cause, subjects): (&str, Vec<&Subject>)| {
        let names = some_of(subjects.iter().map(|it| code(&it.text())));
        format!("- {} held for `{cause}`: {names}", subjects.len())
    };
    let mut items = Vec::from_iter(causes.into_iter().map(item));
    if !plan.deferrals.is_empty() {
        items.push(format!(
            "- {} scheduled for later",
            count(plan.deferrals.len(), "change")
        ));
    }
    items
}

fn footer(method: MergeMethod) -> String {
    let merging = match method {
        MergeMethod::Never => "Merge it to publish it.",
        _ => "It merges this request once the branch's rules allow that.",
    };
    format!(
        "---\n\nfleetrender wrote this from the database. {merging} Close it to say no. \
         To change it, change the rows: a commit on its branch makes fleetrender close it and open another."
    )
}

/// Empty if there are no items. Those that do not fit in `room` are counted.
fn section(heading: &str, items: Vec<String>, room: usize) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut text = format!("### {heading}\n");
    let mut omitted = 0;
    for item in items {
        if text.len() + item.len() < room {
            text.extend(["\n", &item]);
        } else {
            omitted += 1;
        }
    }
    if omitted > 0 {
        text += &format!("\n- And {omitted} more, for which there is no room. `fleetrender diff` has everything.");
    }
    text
}

fn tenants(tenants: &[&TenantId]) -> String {
    some_of(tenants.iter().map(|tenant| code(tenant.as_str())))
}

fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let total = names.len();
    let shown = Vec::from_iter(names.take(MAX_NAMED)).join(", ");
    match total.saturating_sub(MAX_NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A code span on one line, whose fence is longer than any run of backticks in it.
pub fn code(text: &str) -> String {
    let text = one_line(text, 300);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}
