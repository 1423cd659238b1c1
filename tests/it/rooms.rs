//! The table of rooms in `docs/architecture.md` is true.

use std::collections::BTreeMap;

use regex::Regex;

use crate::support::{own_file, read_folder, repository_root};

struct Room {
    row: usize,
    is_pure: bool,
}

/// By their paths, such as `pass` or `core/plan`.
fn rooms() -> BTreeMap<String, Room> {
    let page = own_file("docs/architecture.md");
    let lines = page.lines().skip_while(|line| !line.starts_with("| Room in")).skip(2);
    let mut rooms = BTreeMap::new();
    for (row, line) in lines.take_while(|line| line.starts_with('|')).enumerate() {
        let is_pure = line.ends_with("| pure |");
        for name in line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2) {
            let name = name.trim_end_matches('/').trim_end_matches(".rs");
            rooms.insert(name.to_owned(), Room { row, is_pure });
        }
    }
    rooms
}

fn room_of<'a>(rooms: &'a BTreeMap<String, Room>, path: &str) -> Option<(&'a String, &'a Room)> {
    let folder = format!("{}/", path.trim_end_matches(".rs"));
    // The last match is the innermost room.
    rooms.iter().rfind(|(name, _)| folder.starts_with(&format!("{name}/")))
}

/// The first two parts of each path that starts with `crate::`, or that climbs with `super::`.
fn imports(path: &str, text: &str) -> Vec<String> {
    let import = Regex::new(r"(crate::|(?:super::)+)(\{[^;]*|\w+(?:::(?:\w+|\{[^;]*))?)").unwrap();
    let module = Vec::from_iter(path.trim_end_matches(".rs").trim_end_matches("/mod").split('/'));
    // `super` means the file itself in its own test module.
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut imports = Vec::new();
    for found in import.captures_iter(code) {
        let climbs = found[1].matches("super").count();
        let base = if climbs == 0 {
            &[]
        } else {
            &module[..module.len() - climbs]
        };
        let (prefix, names) = found[2].split_once('{').unwrap_or(("", &found[2]));
        for name in names.split(',').map(|name| name.trim_matches(['}', ' ', '\n'])) {
            let rest = format!("{prefix}{name}").replace("::", "/");
            imports.push([base, &[&rest]].concat().join("/"));
        }
    }
    imports
}

#[test]
fn imports_point_down_and_pure_rooms_do_no_input_or_output() {
    let rooms = rooms();
    let impure = r"\b(sqlx|git2|tokio|reqwest|walkdir|(Instant|Timestamp|SystemTime)::now|std::(\{[^}]*\b)?(fs|process|net|env))\b";
    let impure = Regex::new(impure).unwrap();
    let mut faults = Vec::new();
    let mut imports_seen = 0;
    for (path, text) in &read_folder(&repository_root().join("src")) {
        let Some((name, room)) = room_of(&rooms, path) else {
            let only_lists_modules = path.ends_with("/mod.rs") && !text.contains("use ");
            assert!(
                path == "main.rs" || only_lists_modules,
                "the table lacks the room of {path}"
            );
            continue;
        };
        for import in imports(path, text) {
            if let Some((other_name, other)) = room_of(&rooms, &import).filter(|(other, _)| *other != name) {
                imports_seen += 1;
                if other.row <= room.row {
                    faults.push(format!("{path} imports {other_name}"));
                }
            }
        }
        let call = impure
            .find(text)
            .filter(|_| room.is_pure && !path.ends_with("tests.rs"));
        faults.extend(call.map(|call| format!("{path} names {}", call.as_str())));
    }
    assert_eq!(faults, [""; 0]);
    assert!(imports_seen > 500, "only {imports_seen} imports were recognised");
}
