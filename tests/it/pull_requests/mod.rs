//! Publishing through pull requests, on a real Gitea and on stand-ins for GitHub and GitLab. Start from [`Fleet`].

mod answers;
mod audit;
mod chaos;
mod checks;
mod clocks;
mod declining;
mod description;
mod fleet;
mod hosts;
mod interference;
mod long_reviews;
mod manners;
mod merging;
mod newer_rows;
mod races;
mod recovery;
mod set_up;

use fleet::Fleet;

/// Makes a test of `fn scenario(Fleet)` for each host, such as `scenario::gitea`. Only `--full` runs the slow ones.
///
/// A scenario that does not depend on the host names just one.
macro_rules! on_hosts {
    ($scenario:ident, quick: [$($quick:ident),*], slow: [$($slow:ident),*]) => {
        mod $scenario {
            $(
                #[test]
                fn $quick() {
                    $crate::pull_requests::Fleet::play(stringify!($quick), super::$scenario);
                }
            )*
            $(
                #[test]
                #[ignore = "slow: scripts/test --full runs it"]
                fn $slow() {
                    $crate::pull_requests::Fleet::play(stringify!($slow), super::$scenario);
                }
            )*
        }
    };
}
use on_hosts;
