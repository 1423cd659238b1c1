//! What has become of the open request since the last pass.
//!
//! Git says whether it was merged, and the host who did that, or that it was closed. The host is asked first, so a
//! request that it calls closed can't turn out to have been merged.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;
use tracing::{info, warn};

use super::{Open, Requests, Review, log_in, without_lag};
use crate::core::plan::Declined;
use crate::core::review::description::closing_words;
use crate::core::review::{Head, Merge, Standing, State};
use crate::outside::argo::Pushed;
use crate::outside::git::{Oid, Since};
use crate::outside::postgres::pull_requests::{Ended, Merged, StoredRequest};
use crate::outside::postgres::renders::Outcome;
use crate::pass::attempt::Attempt;
use crate::pass::branch::address;
use crate::pass::mirror::Mirror;
use crate::pass::passes;
use crate::support::error::{Context, Error, Result};
use crate::support::text::{one_line, short};

/// A host moves the branch before it marks the request as merged. It is asked again after these pauses.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(800),
    Duration::from_secs(2),
];
/// For so long its git servers may lack a merge that its API reports.
const LONGEST_LAG: SignedDuration = SignedDuration::from_secs(60);

/// What has become of a request.
enum Fate<'a> {
    Open(&'a Head, &'a Standing),
    Merged {
        head: &'a Head,
        commit: Oid,
        /// False if a person has changed our files on the way.
        is_exact: bool,
    },
    Declined(&'a Head),
    Closed(String),
    /// It is open, and must be closed for this reason.
    Spoilt(String),
}

/// All that is known of a request.
struct Evidence {
    /// None if the host has none.
    standing: Option<Standing>,
    /// Of the request's own branch.
    branch_tip: Option<Oid>,
    /// None if `git.branch` is gone.
    since: Option<Since>,
}

impl Requests {
    pub(in crate::pass) async fn catch_up(&mut self, attempt: &Attempt<'_>, mirror: &mut Mirror) -> Result<Review> {
        self.seen = None;
        log_in(&mut self.host, &mut mirror.repository).await?;
        let mut review = Review::default();
        // At most three turns: to close it, to see it closed, and to read how it ended.
        for _ in 0..3 {
            let mut tx = attempt.db.read().await?;
            let request = tx.last_request(&self.site).await?;
            review.unmerged = tx.unmerged().await?;
            tx.commit().await?;
            match request {
                Some(request) if request.is_open => {
                    review.open = self.follow(attempt, mirror, request).await?;
                    if review.open.is_none() {
                        mirror.forget_last_pass();
                        continue;
                    }
                }
                Some(declined) => {
                    review.declined_content = declined.content;
                    review.declined = Declined {
                        changes: declined.heads.first().map(Head::fingerprints).unwrap_or_default(),
                        address: declined.url.unwrap_or_default(),
                    };
                }
                None => {}
            }
            if review.open.is_none() {
                self.branches = mirror.repository.side_branches().await?;
            }
            // No push of this pass would notice that the branch has moved.
            mirror.is_current().await?;
            return Ok(review);
        }
        Err(Error::failed(
            "the git host still lists a pull request as open that fleetrender has closed",
        ))
    }

    /// None if it has ended, or has just been closed.
    async fn follow(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        mut request: StoredRequest,
    ) -> Result<Option<Open>> {
        if !request.is_ours || request.heads.is_empty() {
            let reason = "it was opened with other settings, or from another copy of the database";
            return end(attempt, &request, &Ended::Closed(reason)).await.map(|()| None);
        }
        let evidence = self.gather(attempt, mirror, &mut request).await?;
        let ended = match fate(mirror, &request, &evidence)? {
            Fate::Open(head, standing) => {
                let standing = without_lag(standing.clone(), head);
                let is_locked = self.locked_branch.as_ref() == Some(&request.branch);
                self.seen.clone_from(&evidence.standing);
                return Ok(Some(Open {
                    is_described: request.described.as_ref() == Some(&head.pass),
                    stays_still: is_locked || standing.stays_still(self.method()),
                    awaits: self.awaits(&standing),
                    tip: evidence.since.as_ref().map(|since| since.tip),
                    branch: request.branch.clone(),
                    head: head.clone(),
                    standing,
                }));
            }
            Fate::Spoilt(reason) => {
                let number = request.number.unwrap_or_default();
                let head = request.heads.first();
                return self
                    .close(attempt, &request.branch, number, head, &reason)
                    .await
                    .map(|()| None);
            }
            Fate::Merged { head, commit, is_exact } => {
                let standing = self
                    .see_it_merged(&request, head, commit, evidence.standing.clone())
                    .await?;
                let standing = standing.as_ref();
                let merged = Ended::Merged(Merged {
                    head,
                    commit: commit.to_string(),
                    url: request.url.as_deref(),
                    reviewed_by: standing.map_or(&[], |it| &it.approvers),
                    merged_by: standing.and_then(merge_of).and_then(|it| it.by.as_deref()),
                    remark: (!is_exact).then_some(
                        "it was merged with a person's changes to our files; the next request puts those right",
                    ),
                });
                end(attempt, &request, &merged).await?;
                announce(attempt, head, commit, evidence.since.as_ref())
            }
            Fate::Declined(head) => end(attempt, &request, &Ended::Declined(head)).await,
            Fate::Closed(reason) => end(attempt, &request, &Ended::Closed(&reason)).await,
        };
        ended?;
        self.delete_branch(mirror, &request.branch).await;
        Ok(None)
    }

    async fn gather(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        request: &mut StoredRequest,
    ) -> Result<Evidence> {
        let mut standing = match request.number {
            Some(number) => self.host.look(number).await?,
            None => None,
        };
        // The reply to its creation was lost, or the host gives a 404. Unless listing fails too, that means it was deleted.
        if standing.is_none()
            && let Some(found) = self.host.find(&request.branch).await?
        {
            standing = self.host.look(found.number).await?;
            self.label(found.number).await;
            let mut tx = attempt.lease.transaction().await?;
            tx.store_number(&request.branch, found.number, &found.url).await?;
            tx.commit().await?;
            (request.number, request.url) = (Some(found.number), Some(found.url));
        }
        self.looked_at = Instant::now();

        self.branches = mirror.repository.side_branches().await?;
        // The heads differ in their parents only if the branch has moved, and the oldest has the longest view.
        let parent = request.heads.last().map_or("", |head| &head.parent);
        let parent = parent
            .parse()
            .context("cannot read a row of fleetrender.review_heads")?;
        let since = match mirror.repository.catch_up().await? {
            Some(tip) => Some(mirror.repository.since(parent, tip).await?),
            None => None,
        };
        Ok(Evidence {
            standing,
            branch_tip: self.branches.get(&request.branch).copied(),
            since,
        })
    }

    /// For a request whose content the branch has. Waits for the host to say who merged it, or else closes it.
    async fn see_it_merged(
        &mut self,
        request: &StoredRequest,
        head: &Head,
        commit: Oid,
        mut standing: Option<Standing>,
    ) -> Result<Option<Standing>> {
        let Some(number) = request.number else { return Ok(None) };
        let is_open = |standing: &Option<Standing>| standing.as_ref().is_some_and(|it| it.state == State::Open);
        for pause in PAUSES {
            if is_open(&standing) {
                sleep(pause).await;
                standing = self.host.look(number).await?;
            }
        }
        if is_open(&standing) {
            let reason = format!(
                "the branch has its changes already, since {}",
                short(&commit.to_string())
            );
            self.host.close(number, &head.description.closed(&reason)).await?;
            return Ok(standing);
        }
        // The merge may have won a race with a newer description, or with the reason for closing it.
        let may_mislead = request.closing_for.is_some() || request.described.as_ref() != Some(&head.pass);
        if may_mislead && let Err(error) = self.host.describe(number, &head.description).await {
            warn!(%error, "cannot put the description of a merged request right");
        }
        Ok(standing)
    }

    /// The next look at it finds it closed, or merged if a person was quicker.
    pub(super) async fn close(
        &mut self,
        attempt: &Attempt<'_>,
        branch: &str,
        number: u64,
        head: Option<&Head>,
        reason: &str,
    ) -> Result<()> {
        let mut tx = attempt.lease.transaction().await?;
        tx.mark_closing(branch, reason).await?;
        tx.commit().await?;
        let body = head.map_or_else(|| closing_words(reason), |head| head.description.closed(reason));
        let closed = self.host.close(number, &body).await;
        // Some hosts refuse to close one that has just ended.
        if closed.is_err() && self.host.look(number).await?.is_none_or(|it| it.state != State::Open) {
            return Ok(());
        }
        closed
    }
}

fn fate<'a>(mirror: &Mirror, request: &'a StoredRequest, evidence: &'a Evidence) -> Result<Fate<'a>> {
    if let Some((head, commit)) = merge_by_content(mirror, &request.heads, evidence.since.as_ref())? {
        let is_exact = true;
        return Ok(Fate::Merged { head, commit, is_exact });
    }
    let head_at = |commit: &str| request.heads.iter().find(|head| head.commit == commit);
    // The one that a person at the host has seen.
    let shown = evidence.standing.as_ref().and_then(|it| head_at(&it.head));
    let described = request
        .heads
        .iter()
        .find(|it| Some(&it.pass) == request.described.as_ref());
    let shown = shown.or(described).unwrap_or(&request.heads[0]);
    let closed = || request.closing_for.clone().map_or(Fate::Declined(shown), Fate::Closed);

    let Some(standing) = &evidence.standing else {
        let never_opened = || Fate::Closed("it was never opened".into());
        return Ok(request.number.map_or_else(never_opened, |_| closed()));
    };
    let base = &mirror.repository.settings().branch;
    Ok(match (&standing.state, evidence.branch_tip) {
        (State::Merged(_), _) if standing.base != *base => Fate::Closed("it was merged into another branch".into()),
        (State::Merged(merge), _) => inexact_merge(mirror, shown, merge, evidence.since.as_ref())?,
        // Deleting its branch closes it, if the host has not done that yet.
        (State::Closed, _) | (State::Open, None) => closed(),
        (State::Open, Some(tip)) => match (&request.closing_for, head_at(&tip.to_string())) {
            (Some(reason), _) => Fate::Spoilt(reason.clone()),
            (None, None) => Fate::Spoilt(format!(
                "somebody pushed {} to its branch, and fleetrender publishes only what the rows say",
                short(&tip.to_string())
            )),
            _ if standing.base != *base => Fate::Spoilt("somebody gave it another base branch".into()),
            (None, Some(head)) if !evidence.since.as_ref().is_some_and(|since| since.has(&head.parent)) => {
                Fate::Spoilt("the branch no longer has the commit that it was made on".into())
            }
            (None, Some(head)) => Fate::Open(head, standing),
        },
    })
}

/// A newer head has an older one's changes too, so the one with the most files is it.
fn merge_by_content<'a>(mirror: &Mirror, heads: &'a [Head], since: Option<&Since>) -> Result<Option<(&'a Head, Oid)>> {
    let Some(since) = since else { return Ok(None) };
    let objects = mirror.repository.objects()?;
    let mut merges = Vec::new();
    for head in heads.iter().rev() {
        merges.extend(objects.first_with(since, &head.files)?.map(|commit| (head, commit)));
    }
    Ok(merges.into_iter().max_by_key(|(head, _)| head.files.len()))
}

/// The host calls it merged, and no commit has exactly its files.
fn inexact_merge<'a>(mirror: &Mirror, head: &'a Head, merge: &Merge, since: Option<&Since>) -> Result<Fate<'a>> {
    let commits = since.filter(|it| it.is_complete).map_or(&[][..], |it| &it.commits);
    let named = commits.iter().find(|it| Some(it.to_string()) == merge.commit);
    // After a fast-forward GitLab names none.
    let unnamed = commits.first().filter(|_| merge.commit.is_none());
    if let Some(&commit) = named.or(unnamed) {
        let is_exact = false;
        return Ok(Fate::Merged { head, commit, is_exact });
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

fn merge_of(standing: &Standing) -> Option<&Merge> {
    match &standing.state {
        State::Merged(merge) => Some(merge),
        State::Open | State::Closed => None,
    }
}

async fn end(attempt: &Attempt<'_>, request: &StoredRequest, ended: &Ended<'_>) -> Result<()> {
    let mut tx = attempt.lease.transaction().await?;
    tx.end_request(&address(attempt.settings.git()?), &request.branch, ended)
        .await?;
    tx.commit().await?;
    let url = request.url.as_deref().unwrap_or(&request.branch);
    match ended {
        Ended::Merged(Merged {
            commit,
            merged_by,
            remark,
            ..
        }) => info!(url, commit, merged_by, remark, "the pull request is merged"),
        Ended::Declined(_) => info!(url, "a person has closed the pull request"),
        Ended::Closed(reason) => info!(url, reason, "closed the pull request"),
    }
    Ok(())
}

fn announce(attempt: &Attempt<'_>, head: &Head, commit: Oid, since: Option<&Since>) -> Result<()> {
    passes(attempt.reason, Outcome::Pushed).increment(1);
    let git = attempt.settings.git()?;
    let tip = since.map_or(commit, |since| since.tip);
    // A person's commit may have come with it, so Argo CD is not told that these files are all that changed.
    attempt.webhooks.announce(|| Pushed {
        before: None,
        after: tip.to_string(),
        paths: BTreeSet::from_iter(head.files.keys().map(|file| git.path_of(file))),
    });
    Ok(())
}
