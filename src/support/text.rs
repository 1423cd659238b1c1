//! Small helpers for text that people read.

use std::time::Duration;

/// Makes outside text safe for one line of a terminal, a log or a commit message.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for (index, c) in text.chars().enumerate() {
        if index == max_chars {
            line.push_str("...");
            break;
        }
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// Hides what stands before the `@` of each HTTP URL. Even the user's name there is often a token.
pub fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_http = out.ends_with("http") || out.ends_with("https");
        let authority = part
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or_default();
        match authority.rfind('@').filter(|_| is_http) {
            Some(at) => out.extend(["://<secret>", &part[at..]]),
            None => out.extend(["://", part]),
        }
    }
    out
}

/// `1 tenant`, `23000 tenants`.
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    match n.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        n => format!("{n} {noun}s"),
    }
}

/// The two largest units of a duration: `250ms`, `15s`, `10m`, `3h 20m`.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if seconds < 10 && duration.subsec_millis() != 0 || seconds == 0 {
        return format!("{}ms", duration.as_millis());
    }
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    let shown = parts
        .iter()
        .skip_while(|(n, _)| *n == 0)
        .take(2)
        .filter(|(n, _)| *n != 0);
    shown
        .map(|(n, unit)| format!("{n}{unit}"))
        .collect::<Vec<_>>()
        .join(" ")
}

/// A short, stable name for some content.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    for part in parts {
        hash.update(&(part.len() as u64).to_le_bytes());
        hash.update(part.as_bytes());
    }
    hex(&hash.finish().as_ref()[..16])
}

pub fn random_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// The start of a commit's id.
pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

pub fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut hex = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        hex.extend([byte >> 4, byte & 15].map(|half| char::from(DIGITS[usize::from(half)])));
    }
    hex
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let last = |key: &'_ str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let score = |key: &str| {
        strsim::normalized_damerau_levenshtein(word, key)
            + strsim::normalized_damerau_levenshtein(&last(word), &last(key)) / 2.0
    };
    candidates.into_iter().max_by(|a, b| score(a).total_cmp(&score(b)))
}

/// Decodes a file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| "it is not UTF-8 text; save it as UTF-8".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_stay_on_one_line() {
        assert_eq!(one_line("a\nb\x1b[2Jé", 20), "a\\nb\\u{1b}[2Jé");
        assert_eq!(one_line("abcdef", 3), "abc...");
    }

    #[test]
    fn a_login_is_hidden_and_the_rest_of_the_url_is_not() {
        let text = "for 'https://ab@host': see http://host/a@b and ssh://git@host";
        assert_eq!(without_logins(text), text.replace("ab@", "<secret>@"));
    }

    #[test]
    fn durations_read_naturally() {
        let shown = [250, 1500, 15_000, 600_000, 12_001_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(shown, ["250ms", "1500ms", "15s", "10m", "3h 20m"]);
    }

    #[test]
    fn byte_order_marks_are_not_text() {
        assert_eq!(decode(b"\xef\xbb\xbfa").unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0").unwrap(), "a");
        assert_eq!(decode(b"\xfe\xff\0a").unwrap(), "a");
        assert!(decode(b"\xe9").is_err());
    }
}
