//! Writes the list of plugins from this crate's dependencies, so that a built-in is named once.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::{env, fs};
use toml_edit::DocumentMut;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let manifest: DocumentMut = fs::read_to_string("Cargo.toml")?.parse()?;
    let dependencies = manifest["dependencies"].as_table().ok_or("there are no [dependencies]")?;
    let names = dependencies.iter().filter_map(|(name, _)| name.strip_prefix("tenon-")).filter(|name| *name != "sdk");
    let modules: BTreeSet<String> = names.map(|name| name.replace('-', "_")).collect();

    let mut source = String::new();
    let mut plugins = String::new();
    for module in modules {
        source += &format!("pub use tenon_{module} as {module};\n");
        plugins += &format!("{module}::PLUGIN, ");
    }
    source += &format!("/// Every built-in.\npub const PLUGINS: &[tenon_sdk::Plugin] = &[{plugins}];\n");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("plugins.rs"), source)?)
}
