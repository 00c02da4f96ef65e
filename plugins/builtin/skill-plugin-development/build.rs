//! Finds the manual. `docs` is a link to it, which `cargo package` replaces with a copy.

fn main() {
    // Where git cannot make links, it writes each as a file that holds its target.
    let folder = std::fs::read_to_string("docs").unwrap_or("docs".into());
    println!("cargo::rustc-env=MANUAL={folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
