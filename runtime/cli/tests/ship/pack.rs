use crate::support::*;
use std::fs;
use tenon_tests::checkout;

#[test]
fn the_manuals_commands_take_a_crate_to_a_users_host() {
    let Some(vendor) = Vendor::take() else { return };
    let desk = Desk::new();
    let file = desk.pack(&vendor, "").succeeds();
    assert_eq!(file, "dist/vendor-1.2.3-x86_64-linux.so");
    let bytes = fs::read(desk.path(&file)).unwrap();
    let cargo_home =
        std::env::var_os("CARGO_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), Into::into);
    let cargo_home = format!("{}/", cargo_home.display());
    for private in [checkout().to_str().unwrap(), &cargo_home, "A build stamped", "prices.iter()"] {
        assert!(memchr::memmem::find(&bytes, private.as_bytes()).is_none(), "it contains {private}");
    }
    let sections = desk.command("objdump", "-h").arg(&file).succeeds();
    let symbols = desk.command("objdump", "-t").arg(&file).succeeds();
    assert!(sections.contains(".text") && !sections.contains(".debug") && symbols.ends_with("no symbols"));

    let manual = fs::read_to_string(checkout().join("docs/shipping.md")).unwrap();
    let commands = manual.split("```sh\n").skip(1).take(2).flat_map(|block| block.split("```").next().unwrap().lines());
    let script = Vec::from_iter(commands.filter(|line| !line.starts_with("tenon pack"))).join("\n");
    let script =
        format!("tenon() {{ {:?} \"$@\"; }}\n{}", env!("CARGO_BIN_EXE_tenon"), script.replace("~/.tenon", "home"));
    desk.command("sh", "-ec").arg(script).env("TENON_KEY_PASSWORD", "s3cret").succeeds();

    let facts = desk.inspect(file.replace("dist", "home/plugins"));
    assert_describes_the_vendor(&facts, "x86_64-linux");
    assert_eq!(facts["signature"]["signer"], "acme");
    let needs = desk.command("objdump", "-p").arg(&file).succeeds();
    let minors =
        needs.split("GLIBC_2.").skip(1).map(|rest| rest.split(['.', '\n']).next().unwrap().parse::<u32>().unwrap());
    assert_eq!(facts["glibc"], format!("2.{}", minors.max().unwrap()));
    assert!(desk.tenon("--dump-config").succeeds().contains("EUR"), "its patch applies");
}

#[test]
fn an_edit_of_an_embedded_file_is_built_in_and_a_leaked_path_is_refused() {
    let Some(vendor) = Vendor::take() else { return };
    let desk = Desk::new();
    // Plain cargo, since `pack` builds the crate again anyway.
    let built = || {
        let mut cargo = vendor.toolchain.cargo();
        cargo.args(["build", "--package=vendor", "--target-dir=target"]).current_dir(&vendor.folder).succeeds();
        desk.inspect(vendor.folder.join("target/debug/libvendor.so"))
    };
    assert_ne!(built()["assets"]["client.js"], 1);
    fs::write(vendor.folder.join("client.js"), "1").unwrap();
    assert_eq!(built()["assets"]["client.js"], 1);
    fs::write(vendor.folder.join("cordis.patch.yml"), "[]").unwrap();
    assert_eq!(built()["patch"], "[]");

    let source = fs::read_to_string(vendor.folder.join("src/lib.rs")).unwrap();
    let leaking = source.replace("\"the till has jammed\"", "env!(\"CARGO_MANIFEST_DIR\")");
    fs::write(vendor.folder.join("src/lib.rs"), leaking).unwrap();
    desk.pack(&vendor, "").fails_with(&format!("the library mentions {}", vendor.folder.display()));
    assert!(!desk.path("dist").exists());
}

/// Takes thread-local storage as mimalloc does, and has its text.
const STATIC_STORAGE: &str = r#"
std::arch::global_asm!(".pushsection .tbss,\"awT\",@nobits", ".globl block", ".hidden block", "block: .zero 256", ".popsection");

#[unsafe(no_mangle)]
extern "C" fn allocate() -> usize {
    let offset: usize;
    unsafe { std::arch::asm!("mov {}, qword ptr [rip + block@GOTTPOFF]", out(reg) offset) };
    offset + std::hint::black_box("mimalloc: error").len()
}
"#;

#[test]
fn a_library_that_could_not_be_reloaded_is_refused_with_its_remedy() {
    let Some(vendor) = Vendor::take() else { return };
    let (desk, source) = (Desk::new(), vendor.folder.join("src/lib.rs"));
    fs::write(&source, fs::read_to_string(&source).unwrap() + STATIC_STORAGE).unwrap();
    desk.pack(&vendor, "").fails_with("`local_dynamic_tls`");
    assert!(!desk.path("dist").exists());
}

#[test]
fn what_is_no_plugin_is_named() {
    let desk = Desk::new();
    desk.tenon("pack").fails_with("no Cargo.toml");
    fs::write(desk.path("Cargo.toml"), "[package]\nname = \"a\"\nedition = \"2024\"\n[lib]\npath = \"a.rs\"").unwrap();
    desk.tenon("pack").fails_with("crate-type = [\"cdylib\"]");
}
