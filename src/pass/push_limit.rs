//! `git.max_pushes_per_minute`: a bucket of that size, which refills at that rate.

use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);

pub struct PushLimit {
    /// How long one push takes to refill. Zero for no limit.
    cost: Duration,
    full_at: Instant,
}

impl PushLimit {
    pub fn new(per_minute: u32, now: Instant) -> Self {
        Self {
            cost: MINUTE.checked_div(per_minute).unwrap_or_default(),
            full_at: now,
        }
    }

    pub fn wait(&self, now: Instant) -> Option<Duration> {
        (self.full_at + self.cost)
            .checked_duration_since(now + MINUTE)
            .filter(|wait| !wait.is_zero())
    }

    pub fn spend(&mut self, now: Instant) {
        self.full_at = self.full_at.max(now) + self.cost;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_empties_the_bucket_and_rest_refills_it_only_to_its_size() {
        let start = Instant::now();
        let mut bucket = PushLimit::new(6, start);
        for now in [start, start + 10 * MINUTE] {
            for _ in 0..6 {
                assert_eq!(bucket.wait(now), None);
                bucket.spend(now);
            }
            assert_eq!(bucket.wait(now), Some(Duration::from_secs(10)));
            assert_eq!(bucket.wait(now + Duration::from_secs(10)), None);
        }
    }

    #[test]
    fn zero_is_no_limit() {
        let now = Instant::now();
        let mut bucket = PushLimit::new(0, now);
        (0..1000).for_each(|_| bucket.spend(now));
        assert_eq!(bucket.wait(now), None);
    }
}
