//! What the tracker can see, and so what it does in its next round. Pure.
//!
//! It judges only while it has both Argo CD and git. Afterwards it drops the verdicts of whatever changed in the meantime.

#[derive(Debug, Default)]
pub struct Connectivity {
    argo: Argo,
    git: Git,
    /// Whether the last round could judge.
    could_judge: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Argo {
    #[default]
    NotHeardFrom,
    Following,
    Lost(String),
}

#[derive(Debug, Default, PartialEq, Eq)]
enum Git {
    /// The branch may have moved since it was read.
    #[default]
    Behind,
    Current,
    Failed(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Round {
    pub polls_unhealthy: bool,
    pub reads_removals: bool,
    /// Drops the verdicts of the tenants that changed while nothing could be judged.
    pub drops_stale_verdicts: bool,
    pub fetches_branch: bool,
}

/// What the database is told.
#[derive(Debug, PartialEq, Eq)]
pub enum Report<'a> {
    NothingYet,
    Connected,
    Failed(&'a str),
}

impl Connectivity {
    /// Returns whether that is news.
    pub fn argo_answered(&mut self) -> bool {
        let is_news = self.argo != Argo::Following;
        self.argo = Argo::Following;
        is_news
    }

    /// Returns whether that is news.
    pub fn argo_lost(&mut self, error: String) -> bool {
        let lost = Argo::Lost(error);
        let is_news = self.argo != lost;
        self.argo = lost;
        is_news
    }

    pub fn branch_moved(&mut self) {
        if self.git == Git::Current {
            self.git = Git::Behind;
        }
    }

    /// None if there is nothing to do before the next tick, since a remote that fails is not asked at every event.
    pub fn next_round(&self, is_tick: bool) -> Option<Round> {
        if matches!(self.git, Git::Failed(_)) && !is_tick {
            return None;
        }
        let has_argo = self.argo == Argo::Following;
        let fetches_branch = self.git != Git::Current;
        let drops_stale_verdicts = has_argo && !self.could_judge;
        Some(Round {
            polls_unhealthy: has_argo && is_tick,
            reads_removals: fetches_branch || drops_stale_verdicts,
            drops_stale_verdicts,
            fetches_branch,
        })
    }

    /// Ends a round in which git was read.
    pub fn git_answered(&mut self) {
        self.git = Git::Current;
        self.could_judge = self.argo == Argo::Following;
    }

    /// Ends a round in which git failed. Returns whether that is news.
    pub fn git_failed(&mut self, error: String) -> bool {
        let is_news = !matches!(self.git, Git::Failed(_));
        self.git = Git::Failed(error);
        self.could_judge = false;
        is_news
    }

    /// Whether the round that has just ended may store verdicts.
    pub fn can_judge(&self) -> bool {
        self.could_judge
    }

    pub fn report(&self) -> Report<'_> {
        match (&self.argo, &self.git) {
            (Argo::NotHeardFrom, _) => Report::NothingYet,
            (Argo::Lost(error), _) | (_, Git::Failed(error)) => Report::Failed(error),
            _ => Report::Connected,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connected() -> Connectivity {
        let mut connectivity = Connectivity::default();
        connectivity.argo_answered();
        connectivity.git_answered();
        connectivity
    }

    #[test]
    fn nothing_is_judged_or_reported_before_argo_cd_has_answered() {
        let mut connectivity = Connectivity::default();
        assert!(connectivity.next_round(true).unwrap().fetches_branch);
        connectivity.git_answered();
        assert!(!connectivity.can_judge());
        assert_eq!(connectivity.report(), Report::NothingYet);
    }

    #[test]
    fn an_event_alone_reads_neither_git_nor_the_database() {
        let quiet = Round {
            polls_unhealthy: false,
            reads_removals: false,
            drops_stale_verdicts: false,
            fetches_branch: false,
        };
        let mut connectivity = connected();
        assert_eq!(connectivity.next_round(false).unwrap(), quiet);
        connectivity.branch_moved();
        assert_eq!(
            connectivity.next_round(false).unwrap(),
            Round {
                reads_removals: true,
                fetches_branch: true,
                ..quiet
            }
        );
    }

    #[test]
    fn verdicts_are_doubted_once_after_an_outage_of_argo_cd() {
        let mut connectivity = connected();
        assert!(connectivity.argo_lost("401".into()));
        assert!(!connectivity.argo_lost("401".into()));
        connectivity.git_answered();
        assert!(!connectivity.can_judge());
        assert_eq!(connectivity.report(), Report::Failed("401"));

        assert!(connectivity.argo_answered());
        assert!(connectivity.next_round(false).unwrap().drops_stale_verdicts);
        connectivity.git_answered();
        assert!(connectivity.can_judge());
        assert!(!connectivity.next_round(false).unwrap().drops_stale_verdicts);
    }

    #[test]
    fn a_failing_remote_is_asked_only_at_each_tick() {
        let mut connectivity = connected();
        assert!(connectivity.git_failed("down".into()));
        connectivity.branch_moved();
        assert_eq!(connectivity.next_round(false), None);
        assert_eq!(connectivity.report(), Report::Failed("down"));
        let retry = connectivity.next_round(true).unwrap();
        assert!(retry.fetches_branch && retry.drops_stale_verdicts);
        assert!(!connectivity.git_failed("still down".into()));
    }
}
