use std::sync::Arc;

use super::{Data, Entry, MANY, Outcome, boolean, string, strings, text, whole, within_limit};

pub(super) const TABLE: &[Entry] = &[
    ("trim", 1..=1, |a| string(text(&a[0])?.trim())),
    ("trimAll", 2..=2, |a| {
        let cut = text(&a[0])?;
        string(text(&a[1])?.trim_matches(|c| cut.contains(c)))
    }),
    ("trimPrefix", 2..=2, |a| {
        string(text(&a[1])?.strip_prefix(text(&a[0])?).unwrap_or(text(&a[1])?))
    }),
    ("trimSuffix", 2..=2, |a| {
        string(text(&a[1])?.strip_suffix(text(&a[0])?).unwrap_or(text(&a[1])?))
    }),
    ("upper", 1..=1, |a| string(text(&a[0])?.to_uppercase())),
    ("lower", 1..=1, |a| string(text(&a[0])?.to_lowercase())),
    ("title", 1..=1, |a| {
        string(
            text(&a[0])?
                .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
                .map(capital)
                .collect::<String>(),
        )
    }),
    ("nospace", 1..=1, |a| {
        string(text(&a[0])?.replace(char::is_whitespace, ""))
    }),
    ("snakecase", 1..=1, |a| string(words(text(&a[0])?).join("_"))),
    ("kebabcase", 1..=1, |a| string(words(text(&a[0])?).join("-"))),
    ("camelcase", 1..=1, |a| {
        string(text(&a[0])?.split(['_', '-', ' ']).map(capital).collect::<String>())
    }),
    ("contains", 2..=2, |a| boolean(text(&a[1])?.contains(text(&a[0])?))),
    ("hasPrefix", 2..=2, |a| boolean(text(&a[1])?.starts_with(text(&a[0])?))),
    ("hasSuffix", 2..=2, |a| boolean(text(&a[1])?.ends_with(text(&a[0])?))),
    ("repeat", 2..=2, |a| string(repeated(text(&a[1])?, whole(&a[0])?)?)),
    ("substr", 3..=3, |a| slice(text(&a[2])?, whole(&a[0])?, whole(&a[1])?)),
    ("trunc", 2..=2, |a| match (whole(&a[0])?, text(&a[1])?) {
        (length @ 0.., text) => slice(text, 0, length),
        (from_end, text) => slice(text, text.len() as i64 + from_end, -1),
    }),
    ("abbrev", 2..=2, |a| match (whole(&a[0])?, text(&a[1])?) {
        (width @ 4.., text) if text.len() as i64 > width => string(format!("{}...", slice(text, 0, width - 3)?)),
        (_, text) => string(text),
    }),
    ("replace", 3..=3, |a| {
        let (old, new, text) = (text(&a[0])?, text(&a[1])?, text(&a[2])?);
        within_limit(text.matches(old).count(), new.len())?;
        string(text.replace(old, new))
    }),
    ("indent", 2..=2, |a| indent("", a)),
    ("nindent", 2..=2, |a| indent("\n", a)),
    ("quote", 0..=MANY, |a| {
        string(present(a).map(|item| go_quoted(&item)).collect::<Vec<_>>().join(" "))
    }),
    ("squote", 0..=MANY, |a| {
        string(present(a).map(|item| format!("'{item}'")).collect::<Vec<_>>().join(" "))
    }),
    ("cat", 0..=MANY, |a| string(present(a).collect::<Vec<_>>().join(" "))),
    ("plural", 3..=3, |a| string(text(&a[usize::from(whole(&a[2])? != 1)])?)),
    ("toString", 1..=1, |a| string(a[0].to_string())),
    ("toStrings", 1..=1, |a| strings(texts(&a[0]))),
    ("sortAlpha", 1..=1, |a| {
        let mut items = texts(&a[0]);
        items.sort();
        strings(items)
    }),
    ("join", 2..=2, |a| {
        let (separator, items) = (text(&a[0])?, texts(&a[1]));
        within_limit(items.len(), separator.len())?;
        string(items.join(separator))
    }),
    ("splitList", 2..=2, |a| strings(split(text(&a[0])?, -1, text(&a[1])?))),
    ("split", 2..=2, |a| numbered(split(text(&a[0])?, -1, text(&a[1])?))),
    ("splitn", 3..=3, |a| {
        numbered(split(text(&a[0])?, whole(&a[1])?, text(&a[2])?))
    }),
    ("base", 1..=1, |a| match text(&a[0])? {
        "" => string("."),
        path => string(path.rsplit('/').find(|step| !step.is_empty()).unwrap_or("/")),
    }),
    ("dir", 1..=1, |a| match text(&a[0])?.rsplit_once('/') {
        None => string("."),
        Some(("", _)) => string("/"),
        Some((folder, _)) => string(folder),
    }),
    ("ext", 1..=1, |a| {
        let name = text(&a[0])?.rsplit('/').next().unwrap_or_default();
        string(name.rfind('.').map_or("", |dot| &name[dot..]))
    }),
];

fn present(items: &[Data]) -> impl Iterator<Item = String> {
    items
        .iter()
        .filter(|item| !matches!(item, Data::Nil))
        .map(Data::to_string)
}

fn texts(data: &Data) -> Vec<String> {
    present(if let Data::List(items) = data {
        items
    } else {
        std::slice::from_ref(data)
    })
    .collect()
}

fn capital(word: &str) -> String {
    let mut chars = word.chars();
    chars
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(chars)
        .collect()
}

/// In lower case. `HTTPServer_name` is `http`, `server` and `name`.
fn words(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    let mut words = vec![String::new()];
    for (index, c) in chars.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|index| chars[index]), chars.get(index + 1));
        let is_start = c.is_uppercase()
            && before.is_some_and(|before| {
                before.is_alphanumeric() && (!before.is_uppercase() || after.is_some_and(|after| after.is_lowercase()))
            });
        let is_gap = matches!(c, '_' | '-' | ' ');
        words.extend((is_start || is_gap).then(String::new));
        if let Some(word) = words.last_mut().filter(|_| !is_gap) {
            word.extend(c.to_lowercase());
        }
    }
    words
}

fn repeated(text: &str, count: i64) -> Result<String, String> {
    let count = usize::try_from(count).map_err(|_| "the count is negative")?;
    within_limit(count, text.len().max(1)).map(|()| text.repeat(count))
}

/// By bytes, as Go does. An end that is negative or too far is the end of the text.
fn slice(text: &str, start: i64, end: i64) -> Outcome {
    let end = usize::try_from(end).map_or(text.len(), |end| end.min(text.len()));
    let bytes = text
        .as_bytes()
        .get(usize::try_from(start).unwrap_or(0)..end)
        .ok_or("the start is past the end")?;
    string(String::from_utf8_lossy(bytes))
}

fn indent(before: &str, arguments: &[Data]) -> Outcome {
    let (pad, text) = (repeated(" ", whole(&arguments[0])?)?, text(&arguments[1])?);
    within_limit(text.lines().count(), pad.len())?;
    string(format!("{before}{pad}{}", text.replace('\n', &format!("\n{pad}"))))
}

/// Go's `%q`, which YAML reads back as the same string.
fn go_quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\u{7}'..='\u{d}' => format!("\\{}", &"abtnvfr"[c as usize - 7..][..1]),
        '\0'..='\u{1f}' | '\u{7f}' => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_control() || c != ' ' && c.is_whitespace() || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn split<'a>(separator: &str, limit: i64, text: &'a str) -> Vec<&'a str> {
    match separator {
        "" => text.split_inclusive(|_| true).collect(),
        _ => text
            .splitn(usize::try_from(limit).unwrap_or(usize::MAX), separator)
            .collect(),
    }
}

fn numbered(parts: Vec<&str>) -> Outcome {
    Ok(Data::Map(Arc::new(
        parts
            .into_iter()
            .enumerate()
            .map(|(index, part)| (format!("_{index}").into(), Data::String(part.into())))
            .collect(),
    )))
}
