//! What the tracker can see, and so what it does in its next round. Pure.
//!
//! It judges only while it has both Argo CD and git. Afterwards it doubts whatever changed in the meantime.

#[derive(Debug, Default)]
pub struct Sight {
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
    pub asks_after_unhealthy: bool,
    pub reads_removals: bool,
    /// Drops the verdicts of the tenants that changed while nothing could be judged.
    pub doubts_verdicts: bool,
    pub fetches_branch: bool,
}

/// What the database is told.
#[derive(Debug, PartialEq, Eq)]
pub enum Report<'a> {
    NothingYet,
    Seeing,
    Blind(&'a str),
}

impl Sight {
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
        let doubts_verdicts = has_argo && !self.could_judge;
        Some(Round {
            asks_after_unhealthy: has_argo && is_tick,
            reads_removals: fetches_branch || doubts_verdicts,
            doubts_verdicts,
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
            (Argo::Lost(error), _) | (_, Git::Failed(error)) => Report::Blind(error),
            _ => Report::Seeing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeing() -> Sight {
        let mut sight = Sight::default();
        sight.argo_answered();
        sight.git_answered();
        sight
    }

    #[test]
    fn nothing_is_judged_or_reported_before_argo_cd_has_answered() {
        let mut sight = Sight::default();
        assert!(sight.next_round(true).unwrap().fetches_branch);
        sight.git_answered();
        assert!(!sight.can_judge());
        assert_eq!(sight.report(), Report::NothingYet);
    }

    #[test]
    fn an_event_alone_reads_neither_git_nor_the_database() {
        let quiet = Round {
            asks_after_unhealthy: false,
            reads_removals: false,
            doubts_verdicts: false,
            fetches_branch: false,
        };
        let mut sight = seeing();
        assert_eq!(sight.next_round(false).unwrap(), quiet);
        sight.branch_moved();
        assert_eq!(
            sight.next_round(false).unwrap(),
            Round {
                reads_removals: true,
                fetches_branch: true,
                ..quiet
            }
        );
    }

    #[test]
    fn verdicts_are_doubted_once_after_an_outage_of_argo_cd() {
        let mut sight = seeing();
        assert!(sight.argo_lost("401".into()));
        assert!(!sight.argo_lost("401".into()));
        sight.git_answered();
        assert!(!sight.can_judge());
        assert_eq!(sight.report(), Report::Blind("401"));

        assert!(sight.argo_answered());
        assert!(sight.next_round(false).unwrap().doubts_verdicts);
        sight.git_answered();
        assert!(sight.can_judge());
        assert!(!sight.next_round(false).unwrap().doubts_verdicts);
    }

    #[test]
    fn a_failing_remote_is_asked_only_at_each_tick() {
        let mut sight = seeing();
        assert!(sight.git_failed("down".into()));
        sight.branch_moved();
        assert_eq!(sight.next_round(false), None);
        assert_eq!(sight.report(), Report::Blind("down"));
        let retry = sight.next_round(true).unwrap();
        assert!(retry.fetches_branch && retry.doubts_verdicts);
        assert!(!sight.git_failed("still down".into()));
    }
}
