//! Arithmetic. As in Sprig, what is not a number counts as zero.

use super::{Data, Entry, MANY, Outcome, string, whole, within_limit};

pub(super) const TABLE: &[Entry] = &[
    ("int", 1..=1, |a| Ok(Data::Int(int(&a[0])))),
    ("int64", 1..=1, |a| Ok(Data::Int(int(&a[0])))),
    ("atoi", 1..=1, |a| {
        Ok(Data::Int(super::text(&a[0])?.parse().unwrap_or(0)))
    }),
    ("float64", 1..=1, |a| Ok(Data::Float(float(&a[0])))),
    ("add", 1..=MANY, |a| ints(a, i64::checked_add)),
    ("add1", 1..=1, |a| ints(&[a[0].clone(), Data::Int(1)], i64::checked_add)),
    ("sub", 2..=2, |a| ints(a, i64::checked_sub)),
    ("mul", 1..=MANY, |a| ints(a, i64::checked_mul)),
    ("div", 2..=2, |a| ints(a, i64::checked_div)),
    ("mod", 2..=2, |a| ints(a, i64::checked_rem)),
    ("max", 1..=MANY, |a| ints(a, |left, right| Some(left.max(right)))),
    ("min", 1..=MANY, |a| ints(a, |left, right| Some(left.min(right)))),
    ("addf", 1..=MANY, |a| floats(a, |left, right| left + right)),
    ("add1f", 1..=1, |a| {
        floats(&[a[0].clone(), Data::Int(1)], |left, right| left + right)
    }),
    ("subf", 1..=MANY, |a| floats(a, |left, right| left - right)),
    ("mulf", 1..=MANY, |a| floats(a, |left, right| left * right)),
    ("divf", 1..=MANY, |a| floats(a, |left, right| left / right)),
    ("maxf", 1..=MANY, |a| floats(a, f64::max)),
    ("minf", 1..=MANY, |a| floats(a, f64::min)),
    ("floor", 1..=1, |a| Ok(Data::Float(float(&a[0]).floor()))),
    ("ceil", 1..=1, |a| Ok(Data::Float(float(&a[0]).ceil()))),
    ("round", 2..=2, |a| {
        let scale = 10_f64.powf(whole(&a[1])? as f64);
        Ok(Data::Float((float(&a[0]) * scale).round() / scale))
    }),
    ("until", 1..=1, |a| {
        Ok(Data::List(
            steps(0, whole(&a[0])?, whole(&a[0])?.signum())?
                .map(Data::Int)
                .collect(),
        ))
    }),
    ("untilStep", 3..=3, |a| {
        Ok(Data::List(
            steps(whole(&a[0])?, whole(&a[1])?, whole(&a[2])?)?
                .map(Data::Int)
                .collect(),
        ))
    }),
    ("seq", 1..=3, |a| {
        let (start, end) = (if a.len() == 1 { 1 } else { whole(&a[0])? }, whole(&a[a.len() - 1])?);
        let direction = if end < start { -1 } else { 1 };
        let step = if a.len() == 3 { whole(&a[1])? } else { direction };
        string(
            steps(start, end.saturating_add(direction), step)?
                .map(|n| n.to_string())
                .collect::<Vec<_>>()
                .join(" "),
        )
    }),
];

fn int(data: &Data) -> i64 {
    match data {
        Data::Int(number) => *number,
        Data::String(text) if text.starts_with("0x") => i64::from_str_radix(&text[2..], 16).unwrap_or(0),
        Data::String(text) if text.starts_with('0') && !text.contains('.') => i64::from_str_radix(text, 8).unwrap_or(0),
        Data::String(text) => text
            .parse()
            .ok()
            .or_else(|| text.parse::<f64>().ok().filter(|n| n.fract() == 0.0).map(|n| n as i64))
            .unwrap_or(0),
        _ => float(data) as i64,
    }
}

fn float(data: &Data) -> f64 {
    match data {
        Data::Int(number) => *number as f64,
        Data::Uint(number) => *number as f64,
        Data::Float(number) => *number,
        Data::Bool(value) => f64::from(*value),
        Data::String(text) => text.parse().unwrap_or(0.0),
        _ => 0.0,
    }
}

fn ints(arguments: &[Data], combine: fn(i64, i64) -> Option<i64>) -> Outcome {
    arguments[1..]
        .iter()
        .map(int)
        .try_fold(int(&arguments[0]), combine)
        .map(Data::Int)
        .ok_or_else(|| "division by zero, or a result beyond 64 bits".into())
}

/// Sprig computes in decimal, so 0.1 + 0.2 is 0.3.
fn floats(arguments: &[Data], combine: fn(f64, f64) -> f64) -> Outcome {
    let result = arguments[1..].iter().map(float).fold(float(&arguments[0]), combine);
    let rounded: f64 = format!("{result:.14e}").parse().unwrap_or(result);
    let result = if format!("{rounded}").len() + 3 < format!("{result}").len() {
        rounded
    } else {
        result
    };
    if result.is_finite() {
        Ok(Data::Float(result))
    } else {
        Err("division by zero, or a result that is too large".into())
    }
}

fn steps(start: i64, end: i64, step: i64) -> Result<impl Iterator<Item = i64>, String> {
    let is_towards_end = step != 0 && (end > start) == (step > 0);
    let count = if is_towards_end {
        end.abs_diff(start).div_ceil(step.unsigned_abs())
    } else {
        0
    };
    within_limit(usize::try_from(count).unwrap_or(usize::MAX), 16)?;
    Ok((0..count.cast_signed()).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}
