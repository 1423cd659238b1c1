fn main() {
    // These folders are embedded, and the macro that does it can't see a new file.
    for folder in ["assets/scaffold", "deploy/chart"] {
        println!("cargo:rerun-if-changed={folder}");
    }
}
