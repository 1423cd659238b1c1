//! One type for each kind of id, so that the compiler stops one from being used as another.

use serde::{Deserialize, Serialize};

macro_rules! text_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(Box<str>);

        impl $name {
            #[allow(dead_code, reason = "some ids only ever come from the database")]
            pub fn new(id: impl Into<Box<str>>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    )*};
}

text_ids! {
    /// Names some exact content, such as an entry or a change.
    Fingerprint;
    /// Git's id of one version of a file.
    BlobId;
    /// Names a pass that made a commit. It is the commit's `Fleet-Pass` trailer.
    PassId;
    /// Names `git.branch` and `git.path`, in whichever repository.
    BranchId;
    /// Names `git.url`, `git.branch` and `git.path`.
    TargetId;
    /// Names a line of commits. Each push hands it on to the next, so it outlasts a change of `git.url`.
    Lineage;
    /// Names a worker's source and target.
    SetupId;
    /// Names one term of one worker.
    LeaseToken;
}

/// A row of `fleetrender.requests`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct RequestId(pub i64);

/// A row of `fleetrender.approvals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ApprovalId(pub i64);

/// A row of `fleetrender.rollouts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RolloutId(pub i64);

impl std::fmt::Display for RolloutId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Fingerprint {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(crate::support::text::fingerprint(parts))
    }
}
