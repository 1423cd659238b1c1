//! Released migrations keep their bytes.

use ring::digest::{SHA256, digest};

use crate::support::{hex, own_file, read_folder, repository_root};

/// Databases keep each migration's checksum, and refuse a binary whose migration differs.
#[test]
fn no_released_migration_is_edited() {
    let files = read_folder(&repository_root().join("migrations"));
    let sums = own_file("tests/golden/migrations.sha256");
    let line =
        |(path, text): (&String, &String)| format!("{}  {path}\n", hex(digest(&SHA256, text.as_bytes()).as_ref()));
    let advice = "put a change in a new migration, and add only that one's line";
    assert_eq!(files.iter().map(line).collect::<String>(), sums, "{advice}");
}
