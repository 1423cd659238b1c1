//! The table of rooms in `docs/architecture.md` is true.

use std::collections::BTreeMap;

use regex::Regex;

use crate::support::{own_file, read_folder, repository_root};

/// Each room's row, and whether it is pure.
fn rooms() -> BTreeMap<String, (usize, bool)> {
    let page = own_file("docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| Room in")).skip(2);
    let mut rooms = BTreeMap::new();
    for (number, row) in rows.take_while(|line| line.starts_with('|')).enumerate() {
        for name in row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2) {
            rooms.insert(room_of(name).to_owned(), (number, row.ends_with("| pure |")));
        }
    }
    rooms
}

fn room_of(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap()
}

#[test]
fn imports_point_down_and_pure_rooms_do_no_input_or_output() {
    let (rooms, mut faults) = (rooms(), Vec::new());
    let import = Regex::new(r"crate::(\w+|\{[^}]*)").unwrap();
    let impure = Regex::new(r"\b(sqlx|git2|tokio|reqwest|walkdir|std::(\{[^}]*\b)?(fs|process|net|env))\b").unwrap();
    for (path, text) in read_folder(&repository_root().join("src"))
        .iter()
        .filter(|(path, _)| *path != "main.rs")
    {
        let room = room_of(path);
        let (row, is_pure) = *rooms
            .get(room)
            .unwrap_or_else(|| panic!("the table lacks the room of {path}"));
        let imports = Vec::from_iter(import.captures_iter(text).map(|found| found.get(1).unwrap().as_str()));
        for other in imports
            .iter()
            .flat_map(|names| names.split(['{', ',', ' ']))
            .filter(|name| *name != room)
        {
            if rooms.get(other).is_some_and(|(other_row, _)| *other_row <= row) {
                faults.push(format!("{path} imports {other}"));
            }
        }
        let call = impure.find(text).filter(|_| is_pure && !path.ends_with("tests.rs"));
        faults.extend(call.map(|call| format!("{path} names {}", call.as_str())));
    }
    assert_eq!(faults, [""; 0]);
}
