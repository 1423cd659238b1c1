//! Publishing through pull requests: a second way for a pass to get its commit onto the branch.
//!
//! - `catch_up.rs` runs before the pass reads git. It finds out how the open request has ended, if it has.
//! - `offer.rs` takes the place of the push. It merges or closes the request, or opens or moves one.
//!
//! The planner always plans from the branch. So each plan has the request's changes again, if the rows still ask for them.

mod catch_up;
mod fate;
mod offer;
mod record;
mod strays;
mod unmerged;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

pub(super) use unmerged::UnmergedRows;

use super::mirror::Mirror;
use crate::core::ids::Fingerprint;
use crate::core::plan::{Declined, Facts};
use crate::core::review::{Checks, Head, MergeMethod, Rules, Standing};
use crate::core::tenant::TenantId;
use crate::outside::git::{Oid, Repository};
use crate::outside::host::{Host, Login};
use crate::outside::postgres::pull_requests::UnmergedRow;
use crate::settings::Settings;
use crate::support::error::{Context, Error, Result};

/// After a push the host is asked this soon, and then ever less often, up to `render.poll_interval`.
const FIRST_REST: Duration = Duration::from_secs(1);
/// A merge that the host has refused is tried again, ever less often, up to this.
const LONGEST_RETRY: Duration = Duration::from_secs(120);

/// What a leader remembers of the host from one pass to the next.
pub struct Requests {
    host: Host,
    site: Fingerprint,
    poll_interval: Duration,
    /// As the last pass left them. A look that finds anything else asks for a pass.
    seen: Option<Standing>,
    branches: BTreeMap<String, Oid>,
    rest: Duration,
    looked_at: Instant,
    refusal: Option<Refusal>,
    /// The branch of a request that takes no more changes: the host refuses a force-push, or the guard would hold the whole.
    locked_branch: Option<String>,
    /// What stands above the description of the open request.
    warning: Option<String>,
}

/// A merge that the host has refused although it seemed to allow it.
struct Refusal {
    standing: Standing,
    words: String,
    retry_at: Instant,
    wait: Duration,
}

/// What one attempt knows of the pull requests.
#[derive(Default)]
pub struct Review {
    open: Option<Open>,
    /// Whether this attempt has made the open request's head.
    has_pushed: bool,
    /// The tips of `git.branch` at which no merge was found.
    searched_tips: Vec<Option<Oid>>,
    /// Whether the database still has the heads of a request that has ended.
    has_ended_heads: bool,
    declined: Declined,
    /// Of the last request, if a person declined it.
    declined_content: Option<Fingerprint>,
    unmerged: HashMap<TenantId, UnmergedRow>,
}

struct Open {
    branch: String,
    head: Head,
    standing: Standing,
    /// Whether the host has this head's description.
    is_described: bool,
    is_locked: bool,
    /// Whether newer changes wait behind it.
    stays_still: bool,
    /// What it waits for, in words.
    awaits: String,
}

impl Requests {
    pub fn new(settings: &Settings) -> Result<Option<Self>> {
        let Some(host) = &settings.pull_requests else {
            return Ok(None);
        };
        let prefix = settings.git()?.side_prefix();
        Ok(Some(Self {
            host: Host::new(host),
            site: Fingerprint::of([host.site.api_url.as_str(), &host.site.repository, &prefix]),
            poll_interval: settings.poll_interval,
            seen: None,
            branches: BTreeMap::new(),
            rest: settings.poll_interval,
            looked_at: Instant::now(),
            refusal: None,
            locked_branch: None,
            warning: None,
        }))
    }

    fn method(&self) -> MergeMethod {
        self.host.settings().merge
    }

    /// How long the host's rate limits allow no pass.
    pub fn wait(&self) -> Option<Duration> {
        self.host.wait()
    }

    pub fn next_look(&self) -> Duration {
        let rest = self.rest.saturating_sub(self.looked_at.elapsed());
        rest.max(self.wait().unwrap_or_default())
    }

    /// Asks the remote and the host, if it is time to.
    pub async fn has_news(&mut self, mirror: &mut Mirror) -> Result<bool> {
        if !self.next_look().is_zero() {
            return Ok(false);
        }
        self.looked_at = Instant::now();
        self.rest = (self.rest * 2).min(self.poll_interval);
        if self.is_ready_to_merge() || mirror.repository.side_branches().await? != self.branches {
            return Ok(true);
        }
        let Some(number) = self.seen.as_ref().map(|it| it.number) else {
            return Ok(false);
        };
        log_in(&mut self.host, &mut mirror.repository).await?;
        Ok(self.host.look(number).await? != self.seen)
    }

    pub fn is_ready_to_merge(&self) -> bool {
        self.seen.as_ref().is_some_and(|standing| self.may_merge(standing))
    }

    fn may_merge(&self, standing: &Standing) -> bool {
        let is_too_soon = self.refusal_of(standing).is_some_and(|it| Instant::now() < it.retry_at);
        standing.awaits(self.method()).is_none() && !is_too_soon
    }

    fn refusal_of(&self, standing: &Standing) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|it| it.standing == *standing)
    }

    fn note_refusal(&mut self, standing: &Standing, words: String) {
        let earlier = self.refusal_of(standing);
        let wait = earlier.map_or(FIRST_REST, |it| (it.wait * 2).min(LONGEST_RETRY));
        self.refusal = Some(Refusal {
            standing: standing.clone(),
            words,
            retry_at: Instant::now() + wait,
            wait,
        });
    }

    fn awaits(&self, standing: &Standing) -> String {
        match (standing.awaits(self.method()), self.refusal_of(standing)) {
            (Some(awaited), _) => awaited,
            (None, Some(refusal)) => format!("the host refuses to merge it: {}", refusal.words),
            (None, None) => "it is about to be merged".into(),
        }
    }

    fn as_open(&self, branch: &str, head: Head, standing: Standing) -> Open {
        let is_locked = self.locked_branch.as_deref() == Some(branch);
        Open {
            branch: branch.to_owned(),
            is_described: true,
            is_locked,
            stays_still: is_locked || standing.stays_still(self.method()),
            awaits: self.awaits(&standing),
            head,
            standing,
        }
    }

    /// Asks the host of a request whose branch is known to be at `head`.
    async fn look_at(&mut self, number: u64, head: &Head) -> Result<Option<Standing>> {
        let standing = self.host.look(number).await?;
        self.seen.clone_from(&standing);
        self.looked_at = Instant::now();
        Ok(standing.map(|it| without_lag(it, head)))
    }
}

/// What the host says of an earlier head does not count for this one.
fn without_lag(standing: Standing, head: &Head) -> Standing {
    if standing.head == head.commit {
        return standing;
    }
    Standing {
        approvers: Vec::new(),
        checks: Checks::None,
        rules: Rules::Undecided,
        ..standing
    }
}

fn stored_commit(id: &str) -> Result<Oid> {
    id.parse().context("cannot read a row of fleetrender.review_heads")
}

pub async fn log_in(host: &mut Host, repository: &mut Repository) -> Result<()> {
    let token = repository.password().await?.ok_or_else(|| {
        Error::usage("pull requests need a token for the host's API").hint("set git.token_file, or git.github_app")
    })?;
    let authorities = repository.authorities().await?;
    host.log_in(Login { token, authorities })
}

impl Review {
    /// Whether nothing waits for a merge, and no answer to a request is still to be dealt with.
    pub fn is_idle(&self) -> bool {
        self.open.is_none() && self.unmerged.is_empty() && self.declined.changes.is_empty()
    }

    pub fn has_searched_elsewhere_than(&self, tip: Option<Oid>) -> bool {
        self.searched_tips.iter().any(|searched| *searched != tip)
    }

    /// What a no to this head refuses: its changes, or the newer ones that repeat them.
    fn refused_with(&self, head: &Head) -> HashMap<TenantId, Fingerprint> {
        let mut changes = head.fingerprints();
        for (tenant, fingerprint) in &mut changes {
            if let Some(newer) = self.unmerged.get(tenant).filter(|it| it.is_newer && !it.is_corrected) {
                fingerprint.clone_from(&newer.fingerprint);
            }
        }
        changes
    }

    pub fn add_to(&self, facts: &mut Facts) {
        facts.declined = self.declined.clone();
        // Changes that pile up behind it must not get it held. One that may move is judged whole, with them.
        if let Some(open) = self.open.as_ref().filter(|open| open.stays_still) {
            facts.passed_guard_earlier = open.head.fingerprints().into_values().collect();
        }
    }
}
