//! Links the functions that every run needs next to each other.
//!
//! Linux maps a program 64 KiB at a time, so scattered, they keep most of it in memory and cost a fault each.
//! `record` writes their symbols to `hot.txt`. One that is out of date only costs that page.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub fn arrange() -> io::Result<()> {
    println!("cargo::rerun-if-changed=layout/hot.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    if variable("PROFILE") != "release" || variable("TARGET") != variable("HOST") || !cfg!(target_os = "linux") {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("hot.ld");
    fs::write(&script, linker_script(&fs::read_to_string("layout/hot.txt")?))?;
    for argument in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".into()] {
        if works(&argument, &folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// Each paragraph of `symbols` stays together. The hash that ends a symbol changes with the compiler and the
/// dependencies, so after those that match whole come all others of the same names.
fn linker_script(symbols: &str) -> String {
    let group = |paragraph: &str, pattern: fn(&str) -> &str| {
        let patterns = BTreeSet::from_iter(paragraph.lines().map(pattern));
        format!("*({})\n", String::from_iter(patterns.iter().map(|it| format!(".text.{it}* .text.unlikely.{it}*\n"))))
    };
    let patterns: [fn(&str) -> &str; 2] = [|whole| whole, |it| it.rfind("17h").map_or(it, |hash| &it[..hash + 3])];
    let groups = patterns.into_iter().flat_map(|pattern| symbols.split("\n\n").map(move |it| group(it, pattern)));
    format!("SECTIONS {{ .text.hot : {{\n{}}} }} INSERT BEFORE .text;\n", String::from_iter(groups))
}

/// Whether this linker takes the argument, and this system runs the result.
fn works(argument: &str, folder: &Path) -> io::Result<bool> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).arg(source).arg("-o").arg(&program);
    Ok(rustc.output()?.status.success() && Command::new(program).output()?.status.success())
}
