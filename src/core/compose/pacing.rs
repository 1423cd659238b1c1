//! The two columns that say when a tenant may get a rollout's values. Neither is written out.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::Problem;
use crate::values::yaml::Value;

pub const RING: &str = "fleetrender.ring";
pub const NOT_BEFORE: &str = "fleetrender.not_before";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pacing {
    pub ring: Option<i64>,
    /// `Timestamp::MAX` stands for `infinity`.
    pub not_before: Option<Timestamp>,
}

impl Pacing {
    pub(super) fn new(ring: Option<Value>, not_before: Option<Value>) -> Result<Self, Problem> {
        let bad_ring = || format!("`{RING}` is not an integer; make it one, or null");
        let bad_time = || format!("`{NOT_BEFORE}` is not a time; make it a timestamptz, or null");
        Ok(Self {
            ring: ring.map(|it| integer(&it).ok_or_else(bad_ring)).transpose()?,
            not_before: not_before.map(|it| time(&it).ok_or_else(bad_time)).transpose()?,
        })
    }

    /// Until when its rollout keys stay as published, if that is still to come.
    pub fn pinned_until(self, now: Timestamp) -> Option<Timestamp> {
        self.not_before.filter(|time| *time > now)
    }
}

fn integer(value: &Value) -> Option<i64> {
    match value {
        Value::Number(number) => number.as_str().parse().ok(),
        _ => None,
    }
}

/// A `timestamp` or a `date` is taken to be in UTC.
fn time(value: &Value) -> Option<Timestamp> {
    match value.as_str()? {
        "infinity" => Some(Timestamp::MAX),
        "-infinity" => Some(Timestamp::MIN),
        // People pin with 9999-12-31, which is just past what a `Timestamp` holds.
        text if text.starts_with("9999-") => Some(Timestamp::MAX),
        text => text
            .parse()
            .ok()
            .or_else(|| Offset::UTC.to_timestamp(text.parse().ok()?).ok()),
    }
}

#[cfg(test)]
#[test]
fn each_of_postgres_forms_of_a_time_is_read() {
    let read = |text: &str| Pacing::new(None, Some(text.into())).map(|it| it.not_before.unwrap());
    for text in ["2027-03-01T01:00:00+01:00", "2027-03-01T00:00:00", "2027-03-01"] {
        assert_eq!(read(text).unwrap().to_string(), "2027-03-01T00:00:00Z");
    }
    assert_eq!(read("infinity"), Ok(Timestamp::MAX));
    assert_eq!(read("9999-12-31T23:59:59+00:00"), Ok(Timestamp::MAX));
    assert!(read("soon").unwrap_err().contains("fleetrender.not_before"));
}
