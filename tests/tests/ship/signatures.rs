//! Every signature here is made by the stock `minisign`.

use crate::support::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tenon_loader::signature_path;
use tenon_runtime::{Builder, Event, PublicKey, Stage};
use tenon_sdk::prelude::{Deserialize, Serialize};
use tenon_tests::{Library, PATIENCE, skip};

struct Signer {
    public: PathBuf,
    secret: PathBuf,
}

impl Signer {
    fn new(site: &Site, name: &str) -> Option<Self> {
        if Command::new("minisign").arg("-v").output().is_err() {
            skip("minisign is not installed");
            return None;
        }
        let (public, secret) = (site.path(&format!("{name}.pub")), site.path(&format!("{name}.key")));
        run(Command::new("minisign").args(["-G", "-W", "-p"]).arg(&public).arg("-s").arg(&secret));
        Some(Self { public, secret })
    }

    /// Signs `library` as if it were at `path`.
    fn sign(&self, library: &Library, path: &Path) {
        let copy = library.drop_into(self.secret.parent().unwrap(), "to-sign");
        run(Command::new("minisign").args(["-S", "-s"]).arg(&self.secret).arg("-m").arg(&copy));
        fs::rename(signature_path(&copy), signature_path(path)).unwrap();
    }

    fn ship(&self, site: &Site, stem: &str, library: &Library) -> PathBuf {
        let path = site.put(stem, library);
        self.sign(library, &path);
        path
    }

    fn trusted(&self, site: &Site) -> Builder {
        site.builder().trusted_key(PublicKey::read(&self.public).unwrap())
    }
}

#[test]
fn only_what_a_trusted_key_signed_runs_and_the_old_build_stays() {
    let site = Site::new();
    let Some((vendor, stranger)) = Signer::new(&site, "vendor").zip(Signer::new(&site, "stranger")) else { return };
    let file = vendor.ship(&site, "acme", &site.acme("1.0.0", "first"));
    let runtime = vendor.trusted(&site).unwatched().start().unwrap();

    let marker = site.path("ran");
    let initialiser = format!(
        "#include <stdio.h>\n__attribute__((constructor)) void ran(void) {{ fclose(fopen({marker:?}, \"w\")); }}"
    );
    let second = site.compile(&(acme_source("1.1.0", "second") + &initialiser), &[]);
    let assert_refused = |cause: &str| {
        let problem = refuse(&runtime);
        assert_mentions(&problem, &["acme was not reloaded", cause, "still serving"]);
        assert_eq!((problem.stage, marker.exists()), (Stage::Trust, false));
        assert_eq!(call(&runtime, "acme.which", "{}"), "first");
        assert!(runtime.load(&file).is_err());
    };
    site.put("acme", &second);
    assert_refused("does not match its bytes");
    stranger.sign(&second, &file);
    assert_refused("which is not trusted");
    vendor.sign(&second, &file);
    let signature = fs::read_to_string(signature_path(&file)).unwrap();
    fs::write(signature_path(&file), signature.replace("timestamp", "timestomp")).unwrap();
    assert_refused("does not match");
    fs::write(signature_path(&file), &signature[..100]).unwrap();
    assert_refused("no minisign signature");
    fs::remove_file(signature_path(&file)).unwrap();
    assert_refused("is not signed");
    site.put("acme", &second.patched("name=acme", "name=emca"));
    assert_refused("is not signed");

    site.put("acme", &second);
    fs::write(signature_path(&file), signature.replace('\n', "\r\n")).unwrap();
    accept(&runtime);
    assert_eq!((call(&runtime, "acme.which", "{}"), marker.exists()), ("second".into(), true));
}

#[test]
fn a_library_and_its_signature_wait_for_each_other() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    let [first, second, third, bystander] = ["first", "second", "third", "bystander"].map(|it| site.acme("1.0.0", it));
    let bystander = bystander.patched("name=acme", "name=near").patched("provide=acme", "provide=near");
    let bystander = bystander.patched("\"acme\"", "\"near\"");
    let runtime = vendor.trusted(&site).start().unwrap();
    let events = runtime.events();
    let changed = || match events.recv_timeout(PATIENCE).unwrap() {
        Event::Changed(summary) => [summary.loaded, summary.swapped].concat(),
        other => panic!("{other}"),
    };

    let file = site.put("acme", &first);
    // Once a later file has loaded, the watcher has seen this one without its signature.
    vendor.ship(&site, "near", &bystander);
    assert_eq!(changed(), ["near"]);
    vendor.sign(&first, &file);
    assert_eq!(changed(), ["acme"]);

    vendor.ship(&site, "acme", &second);
    assert_eq!(changed(), ["acme"]);
    vendor.sign(&third, &file);
    site.put("acme", &third);
    assert_eq!(changed(), ["acme"]);

    site.put("acme", &first);
    assert_mentions(events.recv_timeout(PATIENCE).unwrap(), &["does not match", "still serving"]);
    assert_eq!(call(&runtime, "acme.which", "{}"), "third");
    vendor.sign(&first, &file);
    assert_eq!(changed(), ["acme"]);
}

#[test]
fn the_bytes_that_were_verified_are_the_ones_that_run() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    let (signed, unsigned) = (site.acme("1.0.0", "signed"), site.acme("1.0.0", "unsigned"));
    let file = vendor.ship(&site, "acme", &signed);
    // This is asked while the rows are composed: after the library is read, and before it is mapped.
    let (plugins, patch) = (site.plugins(), site.path("shared.yml"));
    let replace = move |_: &str| unsigned.drop_into(&plugins, "acme").exists();
    fs::write(&patch, "- id: elsewhere\n  disabled: true\n").unwrap();
    let runtime = vendor.trusted(&site).shared_patch_file(patch, replace).unwatched().start().unwrap();
    assert!(fs::read(file).unwrap() != signed.bytes());
    assert_eq!(call(&runtime, "acme.which", "{}"), "signed");
}

#[test]
fn helpers_must_be_signed_too() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    let helper = site.compile("int helped(void) { return 1; }", &[]);
    let helper_file = site.put("libsignedhelper", &helper);
    let source = acme_source("1.0.0", "helped") + "int helped(void); int help(void) { return helped(); }";
    vendor.ship(&site, "acme", &site.compile(&source, &["-L.", "-lsignedhelper"]));
    let runtime = vendor.trusted(&site).unwatched().start().unwrap();
    assert_mentions(refuse(&runtime), &["it needs", "libsignedhelper.so, but it is not signed"]);
    vendor.sign(&helper, &helper_file);
    accept(&runtime);
    assert_eq!(call(&runtime, "acme.which", "{}"), "helped");
}

#[test]
fn a_helper_that_comes_late_brings_its_plugin_up() {
    let site = Site::new();
    let helper = site.compile("int late(void) { return 1; }", &[]);
    let helper_file = site.put("liblatehelper", &helper);
    let source = acme_source("1.0.0", "helped") + "int late(void); int help(void) { return late(); }";
    site.put("acme", &site.compile(&source, &["-L.", "-llatehelper"]));
    fs::remove_file(helper_file).unwrap();
    let runtime = site.builder().start().unwrap();
    assert_mentions(&runtime.status().problems[0], &["liblatehelper.so"]);
    site.put("liblatehelper", &helper);
    tenon_tests::wait_until("the plugin", || runtime.status().problems.is_empty());
    assert_eq!(call(&runtime, "acme.which", "{}"), "helped");
}

#[test]
fn an_unsigned_file_does_not_outrank_a_signed_one() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    let file = vendor.ship(&site, "acme-1", &site.acme("1.0.0", "signed"));
    site.put("acme-9", &site.acme("9.0.0", "unsigned"));
    let runtime = vendor.trusted(&site).unwatched().start().unwrap();
    assert_mentions(refuse(&runtime), &["acme-9.so was not loaded", "not signed"]);
    assert_eq!(runtime.status().plugin("acme").unwrap().file, Some(file));
}

#[derive(Serialize, Deserialize, tenon_sdk::Event)]
#[event(name = "door/may-open", waterfall = bool)]
struct MayOpen(u32);

#[test]
fn a_gate_that_is_not_signed_stays_shut() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    site.put("acme", &site.acme("1.0.0\nintercept=door/may-open", "gate"));
    let runtime = vendor.trusted(&site).unwatched().start().unwrap();
    let asked = tenon_sdk::block_on(runtime.context().waterfall(&MayOpen(1), async |_| Ok(true)));
    assert_mentions(asked.unwrap_err(), &["acme"]);
}

#[test]
fn a_folder_of_keys_is_followed_and_a_damaged_key_admits_nothing() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    site.put("acme", &site.acme("1.0.0", "before any key"));
    let runtime = site.builder().trusted_keys_in(site.path("keys")).unwatched().start().unwrap();
    accept(&runtime);

    fs::create_dir(site.path("keys")).unwrap();
    fs::write(site.path("keys/vendor.pub"), "RWoops").unwrap();
    vendor.ship(&site, "acme", &site.acme("1.0.0", "signed"));
    assert_mentions(refuse(&runtime), &["vendor.pub", "no minisign public key"]);
    fs::copy(&vendor.public, site.path("keys/vendor.pub")).unwrap();
    accept(&runtime);
    assert_eq!(call(&runtime, "acme.which", "{}"), "signed");
}

#[test]
fn what_is_built_here_needs_no_signature() {
    let site = Site::new();
    let Some(vendor) = Signer::new(&site, "vendor") else { return };
    fs::create_dir(site.path("crate")).unwrap();
    let file = site.acme("1.0.0", "own").drop_into(site.path("crate"), "acme");
    assert_mentions(vendor.trusted(&site).library(&file).strict().start().err().unwrap(), &["not signed"]);

    let named = vendor.trusted(&site).library(&file).built_here(site.path("crate"));
    let row = format!("- insert:\n    - name: {:?}\n", site.path("crate"));
    let from_crate = vendor.trusted(&site).patch("row", &row).crates(move |_| Ok(file.clone()));
    for builder in [named, from_crate] {
        assert_eq!(call(&builder.start().unwrap(), "acme.which", "{}"), "own");
    }
}
