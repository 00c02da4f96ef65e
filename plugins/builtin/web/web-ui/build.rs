//! Lists the files of `page/`, so that each is compiled in and served.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=page");
    let mut names = Vec::new();
    collect(Path::new("page"), "", &mut names)?;
    names.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut list = String::from("&[\n");
    for (number, name) in names.iter().enumerate() {
        let (source, served) = (Path::new("page").join(name), out.join(number.to_string()));
        if name.ends_with(".js") && !name.starts_with("vendor/") {
            fs::write(served, without_comments(&fs::read_to_string(source)?))?;
        } else {
            fs::write(served, fs::read(source)?)?;
        }
        list += &format!("({name:?}, include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{number}\"))),\n");
    }
    fs::write(out.join("files.rs"), list + "]")
}

/// Empties the lines that hold only a comment, and drops indentation: together a fifth of a script. Lines keep their
/// numbers. It parses nothing, so no line of a template literal may look like a comment or depend on its indentation.
fn without_comments(script: &str) -> String {
    let (mut kept, mut is_in_comment) = (String::new(), false);
    for mut line in script.lines().map(str::trim_start) {
        if is_in_comment || line.starts_with("/*") {
            let rest = line.split_once("*/").map(|(_, rest)| rest);
            is_in_comment = rest.is_none();
            line = rest.unwrap_or_default();
        }
        if !line.starts_with("//") {
            kept += line;
        }
        kept.push('\n');
    }
    kept
}

fn collect(folder: &Path, prefix: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), &format!("{name}/"), names)?;
        } else if !name.ends_with(".d.ts") {
            names.push(name);
        }
    }
    Ok(())
}
