//! What GitHub and GitLab both keep about a repository, and the rules by which they merge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::super::{CI, Check, Kind, Method, OWNER, Pull, Rules, State};
use super::merges::Git;
use super::{NAME, github, gitlab};

pub struct Review {
    pub user: String,
    pub commit: String,
    pub is_dismissed: bool,
}

/// A request, with what only the API shows of it.
pub struct Record {
    pub pull: Pull,
    pub author: String,
    /// Its branch is then not the repository's branch of that name.
    pub is_from_fork: bool,
    pub reviews: Vec<Review>,
    /// Each head that it has had, the present one last.
    pub heads: Vec<String>,
    /// The base and head for which the host has worked out whether it can merge.
    checked: Option<(String, String)>,
    pub opened_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub closed_by: Option<String>,
    pub merge_commit: Option<String>,
    pub squash_commit: Option<String>,
}

impl Record {
    pub fn approvers(&self) -> impl Iterator<Item = &str> {
        let standing = self.reviews.iter().filter(|review| !review.is_dismissed);
        standing.map(|review| review.user.as_str())
    }

    pub fn is_open(&self) -> bool {
        self.pull.state == State::Open
    }

    pub fn close(&mut self, user: &str) {
        self.pull.state = State::Closed;
        self.ended_at = Some(Timestamp::now());
        self.closed_by = Some(user.to_owned());
    }
}

/// Why a request can't be merged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    NotOpen,
    Conflict,
    CheckRunning,
    /// Or it has not reported at all.
    CheckFailed,
    NotApproved,
    Behind,
}

pub struct Project {
    pub kind: Kind,
    /// Such as `http://127.0.0.1:8000`.
    pub origin: String,
    path: PathBuf,
    pub rules: Option<Rules>,
    pub only_method: Option<Method>,
    /// The most items on a page, whatever the client asks for.
    pub page_limit: usize,
    /// By commit and name.
    pub checks: BTreeMap<String, BTreeMap<String, Check>>,
    pub records: Vec<Record>,
}

impl Project {
    pub fn new(kind: Kind, path: PathBuf) -> Self {
        Self {
            kind,
            origin: String::new(),
            path,
            rules: None,
            only_method: None,
            page_limit: 100,
            checks: BTreeMap::new(),
            records: Vec::new(),
        }
    }

    pub fn git(&self) -> Git {
        Git::open(&self.path)
    }

    pub fn web_url(&self) -> String {
        format!("{}/{OWNER}/{NAME}", self.origin)
    }

    pub fn record(&self, number: u64) -> &Record {
        &self.records[number as usize - 1]
    }

    pub fn record_mut(&mut self, number: u64) -> &mut Record {
        &mut self.records[number as usize - 1]
    }

    /// The number in a path, if there is such a request.
    pub fn find(&self, number: &str) -> Option<u64> {
        let known = 1..=self.records.len() as u64;
        number.parse().ok().filter(|number| known.contains(number))
    }

    pub fn open_for(&self, branch: &str) -> Option<u64> {
        let mut open = self.records.iter().filter(|it| it.is_open() && !it.is_from_fork);
        open.find(|it| it.pull.branch == branch).map(|it| it.pull.number)
    }

    pub fn allows(&self, method: Method) -> bool {
        self.only_method.is_none_or(|only| only == method)
    }

    pub fn checks_of(&self, commit: &str) -> BTreeMap<String, Check> {
        self.checks.get(commit).cloned().unwrap_or_default()
    }

    /// Lets each open request follow its branch. One whose branch is gone is closed in the name of `pusher`.
    pub fn follow_branches(&mut self, pusher: &str) {
        let git = self.git();
        let dismisses = self.rules.is_some_and(|rules| rules.dismisses_approvals);
        for record in self.records.iter_mut().filter(|it| it.is_open() && !it.is_from_fork) {
            match git.tip(&record.pull.branch) {
                None => record.close(pusher),
                Some(tip) if tip != record.pull.head => {
                    git.set_reference(&head_reference(self.kind, record.pull.number), &tip);
                    record.heads.push(tip.clone());
                    record.pull.head = tip;
                    for review in &mut record.reviews {
                        review.is_dismissed |= dismisses;
                    }
                }
                Some(_) => {}
            }
        }
    }

    pub fn open(&mut self, author: &str, branch: &str, head: &str, title: &str, description: &str) -> u64 {
        let number = self.records.len() as u64 + 1;
        let page = if self.kind == Kind::GitHub {
            "pull"
        } else {
            "-/merge_requests"
        };
        self.git().set_reference(&head_reference(self.kind, number), head);
        self.records.push(Record {
            pull: Pull {
                number,
                url: format!("{}/{page}/{number}", self.web_url()),
                state: State::Open,
                branch: branch.to_owned(),
                head: head.to_owned(),
                title: title.to_owned(),
                description: description.to_owned(),
                labels: Vec::new(),
                merged_by: None,
            },
            author: author.to_owned(),
            is_from_fork: false,
            reviews: Vec::new(),
            heads: vec![head.to_owned()],
            checked: None,
            opened_at: Timestamp::now(),
            ended_at: None,
            closed_by: None,
            merge_commit: None,
            squash_commit: None,
        });
        number
    }

    /// False if its branch is gone.
    pub fn reopen(&mut self, number: u64) -> bool {
        let has_branch = self.git().tip(&self.record(number).pull.branch).is_some();
        let record = self.record_mut(number);
        if has_branch && record.pull.state == State::Closed {
            record.pull.state = State::Open;
            record.ended_at = None;
            record.closed_by = None;
        }
        record.is_open()
    }

    /// False the first time after the head or the base has moved: asking is what starts the host's own check.
    pub fn knows_mergeability(&mut self, number: u64) -> bool {
        let now = Some((self.git().base(), self.record(number).pull.head.clone()));
        std::mem::replace(&mut self.record_mut(number).checked, now.clone()) == now
    }

    /// Only the first one, as on the real hosts.
    pub fn obstacle(&self, number: u64) -> Option<Obstacle> {
        let record = self.record(number);
        let head = &record.pull.head;
        let rules = self.rules.unwrap_or(Rules::NO_PUSHES);
        let check = self.checks_of(head).get(CI).copied();
        let only_fast_forwards = self.kind == Kind::GitLab && self.only_method == Some(Method::Rebase);
        if !record.is_open() {
            Some(Obstacle::NotOpen)
        } else if self.git().has_conflict(head) {
            Some(Obstacle::Conflict)
        } else if rules.needs_check && check == Some(Check::Running) {
            Some(Obstacle::CheckRunning)
        } else if rules.needs_check && check != Some(Check::Passed) {
            Some(Obstacle::CheckFailed)
        } else if rules.needs_approval && record.approvers().next().is_none() {
            Some(Obstacle::NotApproved)
        } else if (rules.needs_newest_base || only_fast_forwards) && self.git().is_behind(head) {
            Some(Obstacle::Behind)
        } else {
            None
        }
    }

    /// The caller has looked for obstacles. Returns the new tip of the base.
    pub fn merge(&mut self, number: u64, user: &str, method: Method, messages: &Messages) -> String {
        let tip = match self.kind {
            Kind::GitHub => github::make_commits(self, number, user, method, messages),
            _ => gitlab::make_commits(self, number, user, method, messages),
        };
        self.git().set_reference("refs/heads/main", &tip);
        let record = self.record_mut(number);
        record.pull.state = State::Merged;
        record.pull.merged_by = Some(user.to_owned());
        record.ended_at = Some(Timestamp::now());
        tip
    }
}

/// For the commits that a merge makes. Where there is none, the host writes its own.
pub struct Messages {
    pub squash: Option<String>,
    pub merge: Option<String>,
}

fn head_reference(kind: Kind, number: u64) -> String {
    let folder = if kind == Kind::GitHub { "pull" } else { "merge-requests" };
    format!("refs/{folder}/{number}/head")
}
