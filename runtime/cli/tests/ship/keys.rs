use crate::support::*;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use tenon_tests::Library;

fn desk_with_a_plugin() -> Desk {
    let desk = Desk::new();
    Library::of("greeter").drop_into(desk.path("home/plugins"), "greeter");
    desk
}

const PLUGIN: &str = "home/plugins/greeter.so";

#[test]
fn stock_minisign_and_tenon_accept_each_others_keys_and_signatures() {
    if !is_installed("minisign") {
        return;
    }
    let desk = desk_with_a_plugin();
    fs::write(desk.path("password"), "s3cret\n").unwrap();
    desk.tenon("keygen --key ours.key").env("TENON_KEY_PASSWORD", "s3cret").succeeds();
    desk.command("minisign", "-G -W -p theirs.pub -s theirs.key").succeeds();
    for name in ["ours", "theirs"] {
        desk.tenon(&format!("trust add {name}.pub")).succeeds();
        desk.tenon(&format!("sign {PLUGIN} --key {name}.key --comment v1"))
            .env("TENON_KEY_PASSWORD", "s3cret")
            .succeeds();
        let verdict = desk.command("minisign", &format!("-V -H -p {name}.pub -m {PLUGIN}")).succeeds();
        assert!(verdict.ends_with("Trusted comment: v1"), "{verdict}");

        for format in ["", "-l"] {
            let mut sign = desk.command("minisign", &format!("-S {format} -s {name}.key -m {PLUGIN} -t v2"));
            sign.stdin(File::open(desk.path("password")).unwrap()).succeeds();
            let signature = &desk.inspect(PLUGIN)["signature"];
            assert_eq!([&signature["signer"], &signature["comment"]], [name, "v2"]);
        }
    }
    desk.tenon("check").succeeds();
}

#[test]
fn a_secret_key_is_private_encrypted_and_never_overwritten() {
    let desk = desk_with_a_plugin();
    let (key, sign) = (desk.path("home/signing.key"), format!("sign {PLUGIN}"));
    desk.tenon(&sign).fails_with("tenon keygen");
    desk.tenon("keygen").fails_with("--no-password");
    desk.tenon("keygen").env("TENON_KEY_PASSWORD", "right").succeeds();
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o777, 0o600);

    let first = fs::read(&key).unwrap();
    fs::remove_file(desk.path("home/signing.pub")).unwrap();
    desk.tenon("keygen --no-password").fails_with("never overwritten");
    assert_eq!(fs::read(&key).unwrap(), first);

    desk.tenon(&sign).fails_with("set TENON_KEY_PASSWORD");
    desk.tenon(&sign).env("TENON_KEY_PASSWORD", "wrong").fails_with("Wrong password");
    desk.tenon(&format!("{sign} absent.so")).env("TENON_KEY_PASSWORD", "right").fails_with("cannot sign absent.so");
    fs::set_permissions(&key, PermissionsExt::from_mode(0o644)).unwrap();
    desk.tenon(&sign).env("TENON_KEY_PASSWORD", "right").fails_with("chmod 600");
    assert!(desk.inspect(PLUGIN)["signature"].is_null());
}

#[test]
fn a_home_with_keys_loads_only_what_they_signed() {
    let desk = desk_with_a_plugin();
    let acme = desk.tenon("keygen --no-password --key acme.key").succeeds();
    desk.tenon("keygen --no-password --key other.key").succeeds();
    desk.tenon("check").succeeds();

    desk.tenon("trust add other.pub").succeeds();
    desk.tenon("check").fails_with("it is not signed");
    desk.tenon(&format!("sign --key acme.key {PLUGIN}")).succeeds();
    desk.tenon("check").fails_with("which is not trusted");
    assert!(desk.tenon(&format!("inspect {PLUGIN}")).succeeds().contains("NOT VERIFIED"));

    desk.tenon("trust add acme.key").fails_with("no minisign public key");
    desk.tenon("trust add acme.pub --name other").fails_with("another key has that name");
    desk.tenon("trust add acme.pub --name ../acme").fails_with("cannot name a key");
    desk.tenon(&format!("trust add {acme} --name acme")).succeeds();
    assert!(desk.tenon("trust add acme.pub").succeeds().contains("already"));
    assert!(desk.tenon("check").succeeds().contains("greeter"));
    assert!(desk.tenon(&format!("inspect {PLUGIN}")).succeeds().contains("by acme (key "));
    let listed = desk.tenon("trust list").succeeds();
    assert!(listed.lines().count() == 2 && listed.starts_with("acme ") && listed.contains(&acme), "{listed}");

    desk.tenon("trust remove acne").fails_with("did you mean `acme`");
    desk.tenon("trust remove").arg(desk.inspect(PLUGIN)["signature"]["key"].as_str().unwrap()).succeeds();
    desk.tenon("check").fails_with("which is not trusted");
    desk.tenon("trust remove other").succeeds();
    desk.tenon("check").succeeds();
}
