//! A limit on how often something is done: a bucket of turns, which refills at a steady rate.

use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);

pub struct Bucket {
    /// How long one turn takes to refill. Zero for no limit.
    cost: Duration,
    /// How long all of them take.
    span: Duration,
    full_at: Instant,
}

impl Bucket {
    /// It holds a minute's turns. Zero is no limit.
    pub fn per_minute(turns: u32, now: Instant) -> Self {
        Self {
            cost: MINUTE.checked_div(turns).unwrap_or_default(),
            span: MINUTE,
            full_at: now,
        }
    }

    pub fn per_hour(turns: u32, size: u32, now: Instant) -> Self {
        let cost = 60 * MINUTE / turns;
        Self {
            cost,
            span: cost * size,
            full_at: now,
        }
    }

    pub fn wait(&self, now: Instant) -> Option<Duration> {
        (self.full_at + self.cost)
            .checked_duration_since(now + self.span)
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
        let mut bucket = Bucket::per_minute(6, start);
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
    fn turns_that_were_taken_from_an_empty_bucket_are_waited_for() {
        let now = Instant::now();
        let mut bucket = Bucket::per_hour(360, 2, now);
        (0..4).for_each(|_| bucket.spend(now));
        assert_eq!(bucket.wait(now), Some(Duration::from_secs(30)));
    }

    #[test]
    fn zero_is_no_limit() {
        let now = Instant::now();
        let mut bucket = Bucket::per_minute(0, now);
        (0..1000).for_each(|_| bucket.spend(now));
        assert_eq!(bucket.wait(now), None);
    }
}
