//! Requests and branches of ours that the database does not have as open.
//!
//! A frozen leader may have made one late, a person may have reopened one, or the database may have been restored.
//! Merging such a request would publish older rows over newer ones.

use tracing::warn;

use super::{Open, Requests};
use crate::core::review::description::closing_words;
use crate::pass::attempt::Attempt;
use crate::pass::mirror::Mirror;
use crate::support::error::Result;
use crate::worker::Reason;

impl Requests {
    /// Those that this database did not make are left alone unless it `has_commit`, which needs their place.
    /// Otherwise an idle copy of the database would close each request of the real one.
    pub(super) async fn sweep(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        open: Option<&Open>,
        has_commit: bool,
    ) -> Result<()> {
        let is_stray = |branch: &str| open.is_none_or(|open| open.branch != branch);
        let mut strays = Vec::from_iter(self.branches.keys().filter(|it| is_stray(it)).cloned());
        // A request needs its branch, so the host's list is read only now and then.
        let is_routine = matches!(attempt.reason, Reason::Start | Reason::Stale | Reason::Manual);
        if strays.is_empty() && !is_routine {
            return Ok(());
        }
        let prefix = attempt.settings.git()?.side_prefix();
        let mut requests = self.host.open_requests().await?;
        requests
            .retain(|it| it.branch.starts_with(&prefix) && open.is_none_or(|open| open.standing.number != it.number));

        // After the lists were read: a leader that has been frozen must not take its successor's request for a stray.
        let mut tx = attempt.lease.transaction().await?;
        let own = tx.own_branches().await?;
        tx.commit().await?;
        requests.retain(|it| has_commit || own.contains(&it.branch));
        strays.retain(|branch| has_commit || own.contains(branch));
        for request in requests {
            warn!(url = request.url, "closing a pull request that is out of date");
            let body = closing_words("it is out of date, and merging it could undo newer changes");
            self.host.close(request.number, &body).await?;
        }
        for branch in strays {
            self.delete_branch(mirror, &branch).await;
        }
        Ok(())
    }

    /// One that can't be deleted stops nothing. Each later pass tries again.
    pub(super) async fn delete_branch(&mut self, mirror: &mut Mirror, branch: &str) {
        let Some(&tip) = self.branches.get(branch) else { return };
        match mirror.repository.push_to(branch, None, Some(tip)).await {
            Ok(_) => drop(self.branches.remove(branch)),
            Err(error) => warn!(%error, branch, "cannot delete the branch of a pull request"),
        }
    }
}
