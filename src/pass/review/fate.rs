//! What has become of a request, by all that git and the host say of it.

use jiff::{SignedDuration, Timestamp};

use crate::core::review::{Head, Merge, Standing, State};
use crate::outside::git::{Oid, Since};
use crate::outside::postgres::pull_requests::StoredRequest;
use crate::pass::mirror::Mirror;
use crate::support::error::{Error, Result};
use crate::support::text::{one_line, short};

/// For so long a host's git servers may lack a merge that its API reports.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(60);

/// How the reason starts for a request that had somebody else's commit.
pub(super) const FOREIGN_PUSH: &str = "somebody pushed";

/// What has become of a request.
pub(super) enum Fate<'a> {
    Open(&'a Head, &'a Standing),
    Merged(Landing<'a>),
    Declined(&'a Head),
    Closed(String),
    /// It is open, and must be closed for this reason.
    MustClose(&'a Standing, String),
}

/// How a head has reached the branch.
#[derive(Clone, Copy)]
pub(super) struct Landing<'a> {
    pub head: &'a Head,
    pub commit: Oid,
    /// The commit that the head was made on, if the branch has it.
    pub parent: Option<Oid>,
    /// Of the branch, by now.
    pub tip: Oid,
    /// Whether a person has changed our files too, in the request or under it.
    pub has_other_edits: bool,
}

/// All that is known of a request.
pub(super) struct Evidence {
    /// None if the host has none.
    pub standing: Option<Standing>,
    /// Of the request's own branch.
    pub branch_tip: Option<Oid>,
    /// None if `git.branch` is gone.
    pub since: Option<Since>,
}

pub(super) fn fate<'a>(mirror: &Mirror, request: &'a StoredRequest, evidence: &'a Evidence) -> Result<Fate<'a>> {
    // A branch that was wound back can have a request's files by chance.
    let is_called_merged = evidence.standing.as_ref().and_then(Standing::merge).is_some();
    let since = evidence.since.as_ref().filter(|it| it.is_complete || is_called_merged);
    if let Some(landing) = merge_by_content(mirror, &request.heads, since)? {
        return Ok(Fate::Merged(landing));
    }
    let head_at = |commit: &str| request.heads.iter().find(|head| head.commit == commit);
    // The one that a person at the host has seen.
    let shown = evidence.standing.as_ref().and_then(|it| head_at(&it.head));
    let shown = shown.or(request.described_head()).unwrap_or(&request.heads[0]);
    let closed = || request.closing_for.clone().map_or(Fate::Declined(shown), Fate::Closed);

    let Some(standing) = &evidence.standing else {
        let never_opened = || Fate::Closed("it was never opened".into());
        return Ok(request.number.map_or_else(never_opened, |_| closed()));
    };
    let parent_of = |head: &Head| evidence.since.as_ref()?.find(&head.parent);
    let base = &mirror.repository.settings().branch;
    Ok(match (&standing.state, evidence.branch_tip) {
        (State::Merged(_), _) if standing.base != *base => Fate::Closed("it was merged into another branch".into()),
        (State::Merged(merge), _) => inexact_merge(mirror, shown, merge, evidence.since.as_ref())?,
        // Deleting its branch closes it, if the host has not done that yet.
        (State::Closed, _) | (State::Open, None) => closed(),
        (State::Open, Some(tip)) => match (&request.closing_for, head_at(&tip.to_string())) {
            (Some(reason), _) => Fate::MustClose(standing, reason.clone()),
            (None, None) => Fate::MustClose(
                standing,
                format!(
                    "{FOREIGN_PUSH} {} to its branch, and fleetrender publishes only what the rows say",
                    short(&tip.to_string())
                ),
            ),
            _ if standing.base != *base => Fate::MustClose(standing, "somebody gave it another base branch".into()),
            (None, Some(head)) if parent_of(head).is_none() => Fate::MustClose(
                standing,
                "the branch no longer has the commit that it was made on".into(),
            ),
            (None, Some(head)) => Fate::Open(head, standing),
        },
    })
}

/// A newer head has an older one's changes too, so the one with the most files is it.
pub(super) fn merge_by_content<'a>(
    mirror: &Mirror,
    heads: &'a [Head],
    since: Option<&Since>,
) -> Result<Option<Landing<'a>>> {
    let Some(since) = since else { return Ok(None) };
    let objects = mirror.repository.objects()?;
    let mut merges = Vec::new();
    for head in heads.iter().rev() {
        merges.extend(objects.first_with(since, &head.files)?.map(|commit| (head, commit)));
    }
    let Some((head, commit)) = merges.into_iter().max_by_key(|(head, _)| head.files.len()) else {
        return Ok(None);
    };
    let other_files = |commit: Oid| {
        let mut files = objects.files(commit)?;
        files.retain(|path, _| !head.files.contains_key(path));
        Ok::<_, Error>(files)
    };
    let parent = since.find(&head.parent);
    let has_other_edits = match parent {
        Some(parent) => other_files(parent)? != other_files(commit)?,
        None => true,
    };
    Ok(Some(Landing {
        head,
        commit,
        parent,
        tip: since.tip,
        has_other_edits,
    }))
}

/// The host calls it merged, and no commit has exactly its files.
fn inexact_merge<'a>(mirror: &Mirror, head: &'a Head, merge: &Merge, since: Option<&Since>) -> Result<Fate<'a>> {
    let commits = since.filter(|it| it.is_complete).map_or(&[][..], |it| &it.commits);
    let named = commits.iter().find(|it| Some(it.to_string()) == merge.commit);
    // After a fast-forward GitLab names none.
    let unnamed = commits.first().filter(|_| merge.commit.is_none());
    if let Some(&commit) = named.or(unnamed) {
        return Ok(Fate::Merged(Landing {
            head,
            commit,
            parent: since.and_then(|it| it.find(&head.parent)),
            tip: commits[0],
            has_other_edits: true,
        }));
    }
    let lacking = format!(
        "the host calls it merged, but {} does not have it",
        one_line(&mirror.repository.settings().branch, 100)
    );
    if merge
        .at
        .is_some_and(|at| Timestamp::now().duration_since(at).abs() < LONGEST_LAG)
    {
        return Err(Error::failed(format!("a pull request has ended: {lacking} yet")));
    }
    Ok(Fate::Closed(lacking))
}
