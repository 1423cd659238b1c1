//! How many tenants each action befell.

use serde::{Deserialize, Serialize};

use super::{Action, Change};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub added: i32,
    pub changed: i32,
    pub stopped: i32,
    pub moved: i32,
    pub removed: i32,
}

impl Tally {
    pub fn of(changes: &[Change]) -> Self {
        let mut tally = Self::default();
        for change in changes {
            *match change.action {
                Action::Add => &mut tally.added,
                Action::Update => &mut tally.changed,
                Action::Stop | Action::Leave => &mut tally.stopped,
                Action::Move => &mut tally.moved,
                Action::Remove => &mut tally.removed,
            } += 1;
        }
        tally
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [
            (self.added, "added"),
            (self.changed, "changed"),
            (self.stopped, "stopped"),
            (self.moved, "moved"),
            (self.removed, "removed"),
        ];
        let parts: Vec<_> = counts
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, what)| format!("{n} {what}"))
            .collect();
        f.write_str(&if parts.is_empty() {
            "no tenant changed".into()
        } else {
            parts.join(", ")
        })
    }
}
