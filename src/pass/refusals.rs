//! Changes that the git host's push protection has refused. One secret in a row must not stop the whole fleet.
//!
//! Only the leader remembers them. A new one is refused once more, and learns them again.

use std::collections::HashMap;
use std::time::Instant;

use crate::core::compose::Wanted;
use crate::core::ids::BlobId;
use crate::core::layout::{self, Edits, FilePath, Published};
use crate::core::plan::{Change, Plan};
use crate::core::tenant::{Entry, TenantId};
use crate::outside::git::SecretPlace;

struct Refusal {
    /// What its row gave. None for a removal.
    entry: Option<Entry>,
    problem: String,
    /// The file as git had it, if the secret there is somebody else's.
    blocked_by: Option<(FilePath, Option<BlobId>)>,
    at: Instant,
}

#[derive(Default)]
pub struct Refusals(HashMap<TenantId, Refusal>);

impl Refusals {
    /// Notes whose changes are at these places of a commit. Returns whether there are any.
    pub fn learn(&mut self, places: &[SecretPlace], plan: &Plan, edits: &Edits, published: &Published) -> bool {
        let mut has_learnt = false;
        for SecretPlace { file, line } in places {
            let owner = edits.tenant_at(published, file, *line);
            let whose = owner
                .as_ref()
                .map_or("the file".into(), |owner| format!("the entry of {owner}"));
            let problem = |change: &Change| {
                // A tenant that is leaving keeps its values, and has no row to mend.
                let is_own_leaving = change.row.is_none() && Some(&change.tenant) == owner.as_ref();
                let fix = if is_own_leaving {
                    "put its row back without it and delete that again"
                } else {
                    "take it out of the row"
                };
                format!(
                    "the git host's push protection finds a secret in {whose}, in {file}; \
                     {fix}, or allow it at the host and run `fleetrender request`"
                )
            };
            let writes_file =
                |change: &&Change| layout::files_that_differ(change.old.as_ref(), change.new.as_ref()).contains(file);
            let mut refused = Vec::from_iter(plan.changes.iter().filter(writes_file));
            // A secret that git has already stops whoever writes its file again.
            let is_owner = |change: &&Change| Some(&change.tenant) == owner.as_ref();
            let is_new_secret = refused.iter().any(is_owner);
            refused.retain(|change| !is_new_secret || is_owner(change));
            for change in refused {
                let refusal = Refusal {
                    entry: change.row.clone(),
                    problem: problem(change),
                    blocked_by: (!is_new_secret).then(|| (file.clone(), blob_of(published, file))),
                    at: Instant::now(),
                };
                self.0.insert(change.tenant.clone(), refusal);
                has_learnt = true;
            }
        }
        has_learnt
    }

    /// Whether these edits change a file whose secret has stopped others.
    pub fn may_be_ended_by(&self, edits: &Edits) -> bool {
        let mut files = self.0.values().filter_map(|refusal| refusal.blocked_by.as_ref());
        files.any(|(file, _)| edits.touches(file))
    }

    /// For when a person asks for a pass, who may have allowed the secret at the host.
    pub fn forget_before(&mut self, moment: Instant) {
        self.0.retain(|_, refusal| refusal.at >= moment);
    }

    /// Makes a bad row of each that still asks for what was refused, and forgets those that no longer do.
    pub fn apply(&mut self, wanted: &mut Wanted, published: &Published) {
        let is_unchanged = |(file, blob): &(FilePath, Option<BlobId>)| blob_of(published, file) == *blob;
        self.0
            .retain(|_, refusal| refusal.blocked_by.as_ref().is_none_or(is_unchanged));
        self.0.retain(|tenant, refusal| {
            !wanted.speaks_for(tenant) || wanted.refuse(tenant, refusal.entry.as_ref(), &refusal.problem)
        });
    }
}

fn blob_of(published: &Published, file: &FilePath) -> Option<BlobId> {
    published.blob(file).cloned()
}
