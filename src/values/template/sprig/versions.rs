//! `semver` and `semverCompare`. Constraints are Masterminds', which differ from Cargo's.

use std::sync::LazyLock;

use regex::Regex;
use semver::{Prerelease, Version};

use super::{Data, Entry, boolean, text};

pub(super) const TABLE: &[Entry] = &[
    ("semver", 1..=1, |a| {
        let (original, version) = (text(&a[0])?, parse(text(&a[0])?).ok_or("the text is not a version")?.0);
        let (number, string) = (
            |n: u64| i64::try_from(n).map_or(Data::Uint(n), Data::Int),
            |text: &str| Data::String(text.into()),
        );
        let fields = [
            ("Major", number(version.major)),
            ("Minor", number(version.minor)),
            ("Patch", number(version.patch)),
            ("Prerelease", string(&version.pre)),
            (
                "Metadata",
                string(original.split_once('+').map_or("", |(_, build)| build)),
            ),
            ("Original", string(original)),
        ];
        Ok(Data::from_entries(fields.map(|(name, value)| (name.to_owned(), value))))
    }),
    ("semverCompare", 2..=2, |a| {
        let version = parse(text(&a[1])?).ok_or("the second argument is not a version")?.0;
        let meets: Option<Vec<bool>> = text(&a[0])?.split("||").map(|all| meets_all(all, &version)).collect();
        boolean(
            meets
                .ok_or("the first argument is not a constraint such as >=1.2.0")?
                .contains(&true),
        )
    }),
];

/// The version, and how many of its three numbers were given.
fn parse(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v').split('+').next()?;
    let (core, pre) = text.split_once('-').unwrap_or((text, ""));
    let given: Vec<u64> = core
        .split('.')
        .take_while(|part| !matches!(*part, "x" | "X" | "*"))
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let part = |index: usize| given.get(index).copied().unwrap_or(0);
    (given.len() <= 3).then_some((
        Version {
            pre: Prerelease::new(pre).ok()?,
            ..Version::new(part(0), part(1), part(2))
        },
        given.len(),
    ))
}

fn meets_all(constraints: &str, version: &Version) -> Option<bool> {
    static RANGE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(\S+)\s+-\s+(\S+)").ok());
    static ONE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"([<>=!~^]*)\s*([^\s,<>=!~^]+)").ok());
    let constraints = RANGE.as_ref()?.replace_all(constraints, ">=$1 <=$2");
    let each = ONE
        .as_ref()?
        .captures_iter(&constraints)
        .map(|found| meets(&found[1], parse(&found[2])?, version));
    each.collect::<Option<Vec<bool>>>()
        .filter(|all| !all.is_empty())
        .map(|all| !all.contains(&false))
}

fn meets(operator: &str, (bound, given): (Version, usize), version: &Version) -> Option<bool> {
    let numbers = |version: &Version| [version.major, version.minor, version.patch];
    let shares = |count: usize| numbers(version)[..count] == numbers(&bound)[..count];
    let is_equal = if given == 3 { *version == bound } else { shares(given) };
    let first_not_zero = numbers(&bound)[..given]
        .iter()
        .position(|n| *n != 0)
        .map_or(given, |index| index + 1);
    let meets = match operator {
        "" | "=" => is_equal,
        "!=" => return Some(!is_equal),
        ">" => *version > bound && !is_equal,
        "<" => *version < bound,
        ">=" | "=>" => *version >= bound,
        "<=" | "=<" => *version < bound || is_equal,
        "~" | "~>" => *version >= bound && shares(given.min(2)),
        "^" => *version >= bound && shares(first_not_zero),
        _ => return None,
    };
    // A pre-release meets only a constraint that names one.
    Some(meets && (version.pre.is_empty() || !bound.pre.is_empty()))
}
