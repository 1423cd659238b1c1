//! Numbers that keep their digits, and what a bare scalar means to Helm.

use super::Value;

/// A finite number as text that JSON, YAML 1.1 and YAML 1.2 all read alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(Box<str>);

impl Number {
    /// Takes a decimal number, such as `-12`, `1.10`, `.5` or `1e5`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_decimal = text
            .bytes()
            .all(|b| matches!(b, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E'));
        if !is_decimal || !text.parse::<f64>().is_ok_and(f64::is_finite) {
            return None;
        }
        let sign = if text.starts_with('-') { "-" } else { "" };
        let unsigned = text.trim_start_matches(['+', '-']);
        let (mantissa, exponent) = unsigned
            .split_once(['e', 'E'])
            .map_or((unsigned, None), |(m, e)| (m, Some(e)));
        let (whole, fraction) = mantissa.split_once('.').map_or((mantissa, None), |(w, f)| (w, Some(f)));

        let mut number = [sign, or_zero(whole.trim_start_matches('0'))].concat();
        // YAML 1.1 knows an exponent only after a fraction, and only with a sign.
        if fraction.is_some() || exponent.is_some() {
            number.extend([".", or_zero(fraction.unwrap_or(""))]);
        }
        if let Some(exponent) = exponent {
            number.extend(["e", if exponent.starts_with(['+', '-']) { "" } else { "+" }, exponent]);
        }
        Some(Self(number.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_u64(&self) -> Option<u64> {
        self.0.parse().ok()
    }

    pub fn is_integer(&self) -> bool {
        !self.0.contains('.')
    }
}

pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// Resolves a bare scalar by YAML 1.1 as Helm applies it: `no` is false and `0755` is 493.
pub fn resolve(text: &str) -> Value {
    match text {
        _ if is_null(text) => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "");
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => return Number::parse(&text),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(value) if !digits.starts_with('+') => Number::parse(&format!("{sign}{value}")),
        _ => Number::parse(&text),
    }
}

fn or_zero(digits: &str) -> &str {
    if digits.is_empty() { "0" } else { digits }
}
