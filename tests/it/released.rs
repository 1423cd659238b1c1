//! What a release stored opens in every later one.

use ring::digest::{SHA256, digest};

use crate::support::{read_folder, repository_root};

/// Databases keep each migration's checksum, and refuse a binary whose migration differs.
#[test]
fn no_released_migration_is_edited() {
    let files = read_folder(&repository_root().join("migrations"));
    let sums = std::fs::read_to_string(repository_root().join("tests/golden/migrations.sha256")).unwrap();
    let line = |(path, text): (&String, &String)| {
        let sum: String = digest(&SHA256, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{sum}  {path}\n")
    };
    let advice = "put a change in a new migration, and add only that one's line";
    assert_eq!(files.iter().map(line).collect::<String>(), sums, "{advice}");
}
