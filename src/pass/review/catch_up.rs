//! Records how a request has ended, before the pass reads git.
//!
//! Git says whether it was merged. The host says who did that, or that it was closed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tracing::{info, warn};

use super::fate::{Evidence, Fate, Landing, fate, merge_by_content};
use super::{Open, Requests, Review, log_in, stored_commit, without_lag};
use crate::core::plan::Declined;
use crate::core::review::{Head, Standing, State};
use crate::outside::argo::Pushed;
use crate::outside::git::{Oid, Since};
use crate::outside::postgres::pull_requests::{Ended, Merged, StoredRequest};
use crate::outside::postgres::renders::Outcome;
use crate::pass::attempt::Attempt;
use crate::pass::mirror::Mirror;
use crate::pass::passes;
use crate::support::error::{Error, Result};
use crate::support::text::short;

/// To close a request, to see it closed, to find a late merge, and to find no more.
const MAX_TURNS: usize = 4;
/// A host moves the branch before it marks the request as merged. It is asked again after these pauses.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(800),
    Duration::from_secs(2),
];

impl Requests {
    pub(in crate::pass) async fn catch_up(&mut self, attempt: &Attempt<'_>, mirror: &mut Mirror) -> Result<Review> {
        log_in(&mut self.host, &mut mirror.repository).await?;
        for _ in 0..MAX_TURNS {
            if let Some(review) = self.take_stock(attempt, mirror).await? {
                // No push of this pass would notice that the branch has moved.
                mirror.is_current().await?;
                return Ok(review);
            }
            mirror.forget_last_pass();
        }
        Err(Error::failed(
            "the git host still lists a pull request as open that fleetrender has closed",
        ))
    }

    /// None if it has closed a request, or has recorded the end of one. Then it must look again.
    async fn take_stock(&mut self, attempt: &Attempt<'_>, mirror: &mut Mirror) -> Result<Option<Review>> {
        self.seen = None;
        let mut tx = attempt.db.read().await?;
        let mut requests = tx.recent_requests(&self.site).await?;
        let mut review = Review {
            unmerged: tx.unmerged().await?,
            ..Review::default()
        };
        tx.commit().await?;

        if let Some(request) = requests.first_mut().filter(|it| it.is_open) {
            let Some((open, tip)) = self.follow(attempt, mirror, request).await? else {
                return Ok(None);
            };
            review.open = Some(open);
            review.searched_tips.push(tip);
        } else {
            self.branches = mirror.repository.side_branches().await?;
        }
        if let Some(declined) = requests.first().filter(|it| it.is_declined) {
            review.declined_content.clone_from(&declined.content);
            review.declined = Declined {
                changes: declined
                    .described_head()
                    .map(|head| review.refused_with(head))
                    .unwrap_or_default(),
                address: declined.url.clone().unwrap_or_default(),
            };
        }

        // A merge that is under way when its request is closed can still land.
        let has_just_ended = |it: &&StoredRequest| !it.is_open && it.is_ours && !it.heads.is_empty();
        for request in requests.iter().filter(has_just_ended) {
            review.has_ended_heads = true;
            let since = commits_since(mirror, request).await?;
            let tip = since.as_ref().map(|since| since.tip);
            // The newer commit may be the open request's merge, with the same files. The attempt will start again.
            let has_moved = review.has_searched_elsewhere_than(tip);
            review.searched_tips.push(tip);
            let since = since.filter(|since| since.is_complete && !has_moved);
            if let Some(merged) = merge_by_content(mirror, &request.heads, since.as_ref())? {
                let standing = self.look_up(request).await?;
                return self
                    .settle(attempt, mirror, request, &merged, standing)
                    .await
                    .map(|()| None);
            }
        }
        Ok(Some(review))
    }

    /// Returns it with the tip at which it is not merged. None if it has ended, or has just been closed.
    async fn follow(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        request: &mut StoredRequest,
    ) -> Result<Option<(Open, Option<Oid>)>> {
        if !request.is_ours || request.heads.is_empty() {
            let reason = "it was opened with other settings, or from another copy of the database";
            return end(attempt, request, &Ended::Closed(reason)).await.map(|()| None);
        }
        let evidence = self.gather(attempt, mirror, request).await?;
        match fate(mirror, request, &evidence)? {
            Fate::Open(head, standing) => {
                self.seen = Some(standing.clone());
                let mut open = self.as_open(&request.branch, head.clone(), without_lag(standing.clone(), head));
                open.is_described = request.described.as_ref() == Some(&head.pass);
                return Ok(Some((open, evidence.since.as_ref().map(|since| since.tip))));
            }
            Fate::MustClose(standing, reason) => {
                let head = request.described_head().unwrap_or(&request.heads[0]);
                let closing = self.close(attempt, &request.branch, standing.number, head, &reason);
                return closing.await.map(|()| None);
            }
            Fate::Merged(merged) => {
                self.settle(attempt, mirror, request, &merged, evidence.standing.clone())
                    .await?
            }
            Fate::Declined(head) => end(attempt, request, &Ended::Declined(head)).await?,
            Fate::Closed(reason) => end(attempt, request, &Ended::Closed(&reason)).await?,
        }
        self.delete_branch(mirror, &request.branch).await;
        Ok(None)
    }

    async fn settle(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        request: &StoredRequest,
        landing: &Landing<'_>,
        standing: Option<Standing>,
    ) -> Result<()> {
        const REMARK: &str =
            "it was merged with a person's changes under clusters/; the next request puts right any to our files";
        let Landing {
            head,
            commit,
            has_other_edits,
            ..
        } = *landing;
        let standing = self.await_merge_details(request, head, commit, standing).await?;
        let merged = Merged {
            head,
            commit: commit.to_string(),
            url: request.url.as_deref(),
            reviewed_by: standing.as_ref().map_or(&[], |it| &it.approvers),
            merged_by: standing
                .as_ref()
                .and_then(Standing::merge)
                .and_then(|it| it.by.as_deref()),
            remark: has_other_edits.then_some(REMARK),
            has_other_edits,
            path: &attempt.settings.git()?.path,
        };
        if let Some(parent) = landing.parent {
            mirror.note_authors_between(attempt.settings, parent, commit)?;
        }
        end(attempt, request, &Ended::Merged(merged)).await?;
        announce(attempt, landing)
    }

    async fn look_up(&mut self, request: &StoredRequest) -> Result<Option<Standing>> {
        match request.number {
            Some(number) => self.host.look(number).await,
            None => Ok(None),
        }
    }

    /// The host is asked first, so that git has whatever merge it reports.
    async fn gather(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        request: &mut StoredRequest,
    ) -> Result<Evidence> {
        let mut standing = self.look_up(request).await?;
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
        Ok(Evidence {
            standing,
            branch_tip: self.branches.get(&request.branch).copied(),
            since: commits_since(mirror, request).await?,
        })
    }

    /// For a request whose content the branch has. Waits for the host to say who merged it, or else closes it.
    async fn await_merge_details(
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
        head: &Head,
        reason: &str,
    ) -> Result<()> {
        let mut tx = attempt.lease.transaction().await?;
        tx.mark_closing(branch, reason).await?;
        tx.commit().await?;
        let closed = self.host.close(number, &head.description.closed(reason)).await;
        // Some hosts refuse to close one that has just ended.
        if closed.is_err() && self.host.look(number).await?.is_none_or(|it| it.state != State::Open) {
            return Ok(());
        }
        closed
    }
}

/// What the branch has got since the request was first made. None if the branch is gone.
async fn commits_since(mirror: &mut Mirror, request: &StoredRequest) -> Result<Option<Since>> {
    let parent = request.heads.last().map_or("", |oldest| &oldest.parent);
    let parent = stored_commit(parent)?;
    match mirror.repository.catch_up().await? {
        Some(tip) => mirror.repository.since(parent, tip).await.map(Some),
        None => Ok(None),
    }
}

async fn end(attempt: &Attempt<'_>, request: &StoredRequest, ended: &Ended<'_>) -> Result<()> {
    let mut tx = attempt.lease.transaction().await?;
    tx.end_request(&request.branch, ended).await?;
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

fn announce(attempt: &Attempt<'_>, Landing { head, tip, .. }: &Landing<'_>) -> Result<()> {
    passes(attempt.reason, Outcome::Pushed).increment(1);
    let git = attempt.settings.git()?;
    // A person's commit may have come with it, so Argo CD is not told that these files are all that changed.
    attempt.webhooks.announce(|| Pushed {
        before: None,
        after: tip.to_string(),
        paths: BTreeSet::from_iter(head.files.keys().map(|file| git.path_of(file))),
    });
    Ok(())
}
