//! Builds the small program that `src/linux/restrict.rs` embeds.

use std::env;
use std::path::PathBuf;

const SOURCE: &str = "src/linux/restrict.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let program = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("restrict");
    let mut compiler = cc::Build::new().opt_level_str("s").debug(false).get_compiler().to_command();
    let status = compiler.args([SOURCE, "-s", "-o"]).arg(program).status().expect("a C compiler is installed");
    assert!(status.success(), "{SOURCE} did not compile");
}
