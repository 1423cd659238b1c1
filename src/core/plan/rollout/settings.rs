//! The settings `rollout.*`, and the sums that they lead to.

use std::fmt;
use std::time::Duration;

/// A number of tenants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Tenants(u64),
    Percent(f64),
}

impl Amount {
    /// Makes up for decimals, such as 0.29, that a float is just short of or just over.
    const SLACK: f64 = 1e-9;

    fn rounded_up(self, total: u64) -> u64 {
        match self {
            Self::Tenants(tenants) => tenants,
            Self::Percent(percent) => (percent * total as f64 / 100.0 - Self::SLACK).ceil() as u64,
        }
    }

    pub fn rounded_down(self, total: u64) -> u64 {
        match self {
            Self::Tenants(tenants) => tenants,
            Self::Percent(percent) => (percent * total as f64 / 100.0 + Self::SLACK) as u64,
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tenants(tenants) => write!(f, "{tenants}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// How many of a rollout's tenants have it after each wave.
#[derive(Clone, Debug)]
pub struct Waves(Vec<Amount>);

impl Waves {
    const MAX: usize = 100;

    pub fn new(waves: Vec<Amount>) -> Result<Self, String> {
        if !(1..=Self::MAX).contains(&waves.len()) {
            return Err(format!("expected 1 to {} waves, such as [1%, 10%, 100%]", Self::MAX));
        }
        // A count and a share can't be compared without a fleet, so each is checked against its own kind.
        let (mut last_count, mut last_share) = (0, 0.0);
        for wave in &waves {
            let has_risen = match *wave {
                _ if last_share >= 100.0 => false,
                Amount::Tenants(count) => count > std::mem::replace(&mut last_count, count),
                Amount::Percent(share) => share > std::mem::replace(&mut last_share, share),
            };
            if !has_risen {
                return Err(format!(
                    "the waves must rise from above zero, and {wave} does not; each says how many tenants have the \
                     change after it, as in [1%, 10%, 100%]"
                ));
            }
        }
        Ok(Self(waves))
    }

    /// How many may have it after the wave that follows `step` others. A wave that would add nobody is skipped.
    pub(super) fn limit(&self, step: usize, released: u64, tenants: u64) -> u64 {
        let all_but_the_last = self.0[..self.0.len() - 1].iter();
        let mut limits = all_but_the_last.skip(step).map(|wave| wave.rounded_up(tenants));
        limits.find(|limit| *limit > released).unwrap_or(u64::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Halt,
    Revert,
}

#[derive(Clone, Debug)]
pub struct RolloutSettings {
    /// Patterns for `KeyPaths`. With none, rollouts are off.
    pub keys: Vec<String>,
    pub threshold: usize,
    pub waves: Waves,
    pub soak: Duration,
    pub deadline: Duration,
    pub max_failures: Amount,
    pub on_failure: OnFailure,
    pub has_gate: bool,
}

impl RolloutSettings {
    pub fn is_on(&self) -> bool {
        !self.keys.is_empty()
    }
}
