//! Finds the manual. A packaged crate has no repository around it, so `.ci/package` gives it a copy.

fn main() {
    let folder = if std::path::Path::new("docs").is_dir() { "docs" } else { "../../../../docs" };
    println!("cargo::rustc-env=MANUAL={folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
