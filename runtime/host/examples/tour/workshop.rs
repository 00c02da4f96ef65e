//! Builds the libraries that the tour drops in: the examples as they are, and the greeter after two edits.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tenon_runtime::sdk::Result;
use tenon_runtime::sdk::anyhow::{Context, ensure};

pub struct Workshop {
    pub hello: PathBuf,
    pub doorman: PathBuf,
    pub greeter: PathBuf,
    pub edited_greeter: PathBuf,
    pub panicking_greeter: PathBuf,
}

impl Workshop {
    /// Copies the sources into a scratch workspace beside this program, so that the checkout is not edited.
    pub fn build() -> Result<Self> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).context("no checkout")?;
        let scratch = std::env::current_exe()?.ancestors().nth(3).context("no target folder")?.join("tour");
        let source =
            |example: &str| fs::read_to_string(checkout.join("plugins/examples").join(example).join("src/lib.rs"));
        let edited = |from: &str, to: &str| -> Result<String> {
            let text = source("greeter")?;
            ensure!(text.contains(from), "the greeter's source no longer has `{from}`, which the tour edits");
            Ok(text.replace(from, to))
        };
        let crates = [
            ("hello", source("hello")?),
            ("doorman", source("doorman")?),
            ("greeter", source("greeter")?),
            ("edited_greeter", edited("{name}!", "{name}, from the new build!")?),
            ("panicking_greeter", edited("    Ok(())", "    panic!(\"this build is broken\")")?),
        ];
        let dependencies = format!(
            "tenon-sdk.path = {:?}\ngreeter-api.path = {:?}\nserde = \"1\"",
            checkout.join("plugin-sdk/sdk"),
            checkout.join("plugins/examples/greeter-api"),
        );
        for (name, source) in &crates {
            let package = format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"");
            fs::create_dir_all(scratch.join(name).join("src"))?;
            fs::write(
                scratch.join(name).join("Cargo.toml"),
                format!("{package}\n[lib]\ncrate-type = [\"cdylib\"]\n[dependencies]\n{dependencies}\n"),
            )?;
            fs::write(scratch.join(name).join("src/lib.rs"), source)?;
        }
        let members = crates.each_ref().map(|(name, _)| name);
        fs::write(
            scratch.join("Cargo.toml"),
            format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n[profile.dev]\ndebug = false\n"),
        )?;
        fs::copy(checkout.join("Cargo.lock"), scratch.join("Cargo.lock"))?;

        println!("== Build the example plugins");
        let status = Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--target-dir", "target"])
            .current_dir(&scratch)
            .status()?;
        ensure!(status.success(), "cargo could not build the examples");
        let [hello, doorman, greeter, edited_greeter, panicking_greeter] =
            members.map(|name| scratch.join(format!("target/debug/{DLL_PREFIX}{name}{DLL_SUFFIX}")));
        Ok(Self { hello, doorman, greeter, edited_greeter, panicking_greeter })
    }
}
