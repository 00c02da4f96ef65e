//! Edits under a running host.

use crate::support::{HOME_PATCH, PROFILE_PATCH, Sandbox, assert_says, note_bundling};
use std::fs;
use std::io::Write;
use tenon_tests::Library;

const REFUSED: &str = "no part of this edit is in effect";

fn note(id: &str, text: &str) -> String {
    format!("- {{id: {id}, name: note, config: {{text: {text}}}}}\n")
}

#[test]
fn only_what_changed_restarts_53_80() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let host = sandbox.host(&(note("a", "1") + &note("b", "1") + "- {id: c, name: note, disabled: true}"));
    host.edit(&(note("c", "1") + &note("a", "1")), "a=1 c=1");
    host.edit(&(note("a", "1") + "- {id: c, name: note, disabled: true}"), "a=1");
    assert_eq!(["a", "b", "c"].map(|id| host.starts(id)), [1, 1, 1]);
}

#[test]
fn groups_switch_their_rows_and_rows_move_between_them_55_56() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let nested = |outer, inner| {
        format!(
            "- {{id: outer, group: true, disabled: {outer}, config: [{{id: a, name: note}},
     {{id: inner, group: true, disabled: {inner}, config: [{{id: b, name: note}}]}}]}}"
        )
    };
    let host = sandbox.host(&nested(false, false));
    host.edit(&nested(false, true), "a=null");
    host.edit(&nested(true, true), "");
    assert_eq!(host.status()["disabled"], serde_json::json!(["outer", "a", "inner", "b"]));
    host.edit(&(nested(true, false) + "\n" + &note("m", "1")), "m=1");
    host.edit(&nested(false, false), "a=null b=null");

    let within = |group, disabled| {
        format!("- {{id: {group}, group: true, disabled: {disabled}, config: [{{id: b, name: note}}]}}")
    };
    host.edit(&within("one", false), "b=null");
    assert_eq!(host.starts("b"), 2);
    host.edit(&within("two", true), "");
    host.edit(&(note("m", "2") + &within("three", true)), "m=2");
    host.edit("- {id: b, name: note}", "b=null");
}

#[test]
fn a_bad_edit_leaves_the_very_same_tree_57_58_59_60_61_62() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let greeter = sandbox.place(&Library::of("greeter"), "lib", "greeter");
    let mut host = sandbox.host(&note("a", "old"));
    for bad in [
        "- {id: a, name: [".to_owned(),
        "- {id: a, name: absent}".to_owned(),
        note("a", "poison"),
        "- {id: g, group: true, config: [{id: a, name: note, config: {txet: 1}}]}".to_owned(),
        note("a", "new") + &note("b", "new") + &note("c", "poison"),
    ] {
        sandbox.write("cordis.yml", bad);
        host.expect(REFUSED);
        host.becomes("a=old");
    }
    assert!(!host.log().contains("down a old"), "{}", host.log());
    host.edit(&(note("a", "new") + &note("b", "new") + &note("c", "new")), "a=new b=new c=new");
    host.edit(&format!("- {{id: a, name: {greeter:?}}}\n{}", note("b", "new")), "a b=new");
    assert_eq!(host.status()["problems"], serde_json::json!([]));
    sandbox.write("cordis.yml", format!("- {{id: a, name: note, config: {{fail: true}}}}\n{}", note("b", "new")));
    host.expect(REFUSED);
    assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Hello, Ada!""#);
}

#[test]
fn a_patch_file_comes_fails_is_mended_and_goes_81_83() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let mut host = sandbox.host(&note("a", "base"));
    fs::remove_dir_all(sandbox.path("home/profiles")).unwrap();
    let patch = |text| sandbox.write(PROFILE_PATCH, format!("- {{id: a, config: {{text: {text}}}}}"));
    patch("new");
    host.becomes("a=new");
    for bad in ["poison", "["] {
        patch(bad);
        host.expect(REFUSED);
        host.becomes("a=new");
    }
    patch("newer");
    host.becomes("a=newer");
    fs::remove_file(sandbox.path(PROFILE_PATCH)).unwrap();
    host.becomes("a=base");
    assert_eq!(host.log().matches(REFUSED).count(), 2, "{}", host.log());
}

#[test]
fn no_save_passes_through_an_empty_layer_and_the_last_wins_82() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let (patch, path) = (|n| format!("- {{id: note, config: {{text: {n}}}}}"), sandbox.path("patch.yml"));
    sandbox.write("patch.yml", patch(0));
    let host = sandbox.start("run --patch patch.yml");
    let mut slow = fs::File::create(&path).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(400));
    slow.write_all(patch(1).as_bytes()).unwrap();
    drop(slow);
    host.becomes("note=1");
    // Truncated and closed, while another layer is saved.
    drop(fs::File::create(&path).unwrap());
    sandbox.write(PROFILE_PATCH, "[]");
    std::thread::sleep(std::time::Duration::from_millis(300));
    for n in 2..=300 {
        fs::write(&path, patch(n)).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(n % 10 * 100));
    }
    host.becomes("note=300");
    assert!(!host.log().contains("up note null"), "{}", host.log());
    fs::write(&path, "").unwrap();
    host.becomes("note=null");
}

#[cfg(unix)]
#[test]
fn a_file_cannot_be_a_second_layer_under_another_name_81() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write(PROFILE_PATCH, "- insert: [{name: note}]");
    std::os::unix::fs::symlink(sandbox.path(PROFILE_PATCH), sandbox.path("alias.yml")).unwrap();
    sandbox.fails("run --patch alias.yml", &["alias.yml is a layer already, as", "cordis.patch.yml"]);
}

#[test]
fn a_build_and_its_bundled_patch_go_live_together_or_not_at_all_89() {
    let sandbox = Sandbox::with(&["fixture-note", "greeter"]);
    let mut host = sandbox.start("run");
    let bundle = |text, greeting| {
        let patch =
            format!("[{{id: note, config: {{text: {text}}}}}, {{id: greeter, config: {{greeting: {greeting}}}}}]");
        sandbox.place(&note_bundling(&patch), "home/plugins", "fixture-note")
    };
    bundle("one", "Hi");
    host.becomes("greeter note=one");
    for (text, greeting) in [("poison", "Yo"), ("two", "[]"), ("two", "[")] {
        bundle(text, greeting);
        host.expect("its bundled patch are not in effect");
        host.becomes("greeter note=one");
        assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Hi, Ada!""#);
    }
    sandbox.write(PROFILE_PATCH, "- {id: note, config: {text: mine}}");
    host.becomes("greeter note=mine");
    fs::remove_file(bundle("two", "Yo")).unwrap();
    host.becomes("greeter");
    assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Hello, Ada!""#);
    assert_says(&sandbox.ok("status"), &["the next start will fail"]);
}

#[test]
fn any_sequence_of_edits_ends_in_the_tree_of_a_fresh_boot() {
    const RUN: &str = "run --config cordis.yml --patch patch.yml";
    for seed in 0..4 {
        let (sandbox, mut random) = (Sandbox::with(&["fixture-note", "fixture-probe"]), fastrand::Rng::with_seed(seed));
        let files = ["cordis.yml", PROFILE_PATCH, HOME_PATCH, "patch.yml"];
        let mut good = [rows(&mut random), String::new(), String::new(), String::new()];
        files.iter().zip(&good).for_each(|(file, text)| sandbox.write(file, text));
        let host = sandbox.start(RUN);
        for _ in 0..5 {
            for _ in 0..8 {
                let layer = random.usize(..files.len());
                if random.u8(..4) == 0 {
                    let failing = "- insert: [{id: bad, name: note, config: {fail: true}}]";
                    sandbox.write(files[layer], random.choice(["- [", "- {id: typo}", failing]).unwrap());
                } else {
                    good[layer] = if layer == 0 { rows(&mut random) } else { patches(&mut random) };
                    sandbox.write(files[layer], &good[layer]);
                }
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..15)));
            }
            files
                .iter()
                .zip(&good)
                .filter(|(file, text)| sandbox.read(file) != **text)
                .for_each(|(file, text)| sandbox.write(file, text));
            println!("seed {seed}: {good:#?}");
            host.becomes(&sandbox.start(RUN).tree());
        }
    }
}

fn setting(random: &mut fastrand::Rng) -> String {
    match random.u8(..6) {
        0 => format!("disabled: {}", random.bool()),
        1 => format!("isolate: {{probe: {}}}", random.choice(["x", "true", "false"]).unwrap()),
        2 | 3 => "optional: true".into(),
        _ => format!("config: {{text: {}}}", random.u8(..3)),
    }
}

fn rows(random: &mut fastrand::Rng) -> String {
    let (mut top, mut grouped) = (Vec::new(), Vec::new());
    let probe = format!("{{name: probe, config: {{value: {}}}}}", random.u8(..3));
    let reader =
        "{id: r, name: note, inject: [probe], optional: true, config: {text: !!js ctx.probe.value}}".to_owned();
    let notes = ["a", "b", "c"].map(|id| format!("{{id: {id}, name: note, {}}}", setting(random)));
    for row in notes.into_iter().chain([probe, reader]) {
        if random.u8(..5) > 0 {
            if random.bool() { &mut top } else { &mut grouped }.push(row);
        }
    }
    let group =
        random.choice(["disabled: true", "isolate: {probe: x}", "isolate: {probe: true}", "disabled: false"]).unwrap();
    top.push(format!("{{id: g, group: true, {group}, config: [{}]}}", grouped.join(", ")));
    random.shuffle(&mut top);
    format!("[{}]", top.join(", "))
}

fn patches(random: &mut fastrand::Rng) -> String {
    let count = random.usize(..3);
    let patch = |_| {
        let (id, setting) = (random.choice(["a", "b", "c", "r"]).unwrap(), setting(random));
        format!("- {{id: {id}, optional: true, {}}}\n", setting.replace("optional: true", "merge: {text: merged}"))
    };
    // An empty file would take seconds to count.
    String::from_iter((0..count).map(patch)) + "# End."
}
