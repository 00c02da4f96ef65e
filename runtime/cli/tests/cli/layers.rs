//! What rows, layers and expressions boot to, and what `check` and `--dump-config` say of them.

use crate::support::{HOME_PATCH, PROFILE_PATCH, Sandbox, assert_says};
use std::env::consts::DLL_EXTENSION;
use tenon_tests::Library;

#[test]
fn later_layers_win_and_merge_keeps_other_keys() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write("cordis.yml", "- {name: note, config: {text: {a: base, b: base, c: base, d: base, e: base}}}");
    sandbox.write(PROFILE_PATCH, "- {id: note, merge: {text: {b: profile, c: profile, d: profile, e: profile}}}");
    sandbox.write(HOME_PATCH, "- {id: note, merge: {text: {c: home, d: home, e: home}}}");
    sandbox.write("one.yml", "- {id: note, merge: {text: {d: one, e: one}}}");
    sandbox.write("two.yml", "- {id: note, merge: {text: {e: two}}}");
    let host = sandbox.start("run --config cordis.yml --patch one.yml --patch two.yml");
    assert_eq!(host.tree(), r#"note={"a":"base","b":"profile","c":"home","d":"one","e":"two"}"#);
    sandbox.write("two.yml", "- {id: note, config: {text: {e: alone}}}");
    host.becomes(r#"note={"e":"alone"}"#);
}

#[test]
fn a_library_is_a_row_until_a_row_names_it() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write(PROFILE_PATCH, "- {id: note, optional: true, config: {text: patched}}");
    let host = sandbox.host("");
    assert_eq!(host.tree(), "note=patched");
    host.edit("- {id: a, name: note, config: {text: 1}}\n- {id: b, name: '@deepseek-ai/dsh-note'}", "a=1 b=null");
    host.edit("# nothing", "note=patched");
}

#[test]
fn paths_start_beside_their_file_or_at_the_users_home() {
    let mut sandbox = Sandbox::new();
    sandbox.environment.extend(["HOME", "USERPROFILE"].map(|name| (name, sandbox.path("user").into())));
    sandbox.place(&Library::of("fixture-note"), "配置/lib", "libnear");
    sandbox.place(&Library::of("greeter"), "user", "far");
    sandbox.write(
        "配置/patch.yml",
        format!("- insert: [{{name: lib/libnear.{DLL_EXTENSION}}}, {{name: ~/far.{DLL_EXTENSION}}}]"),
    );
    let mut host = sandbox.start("run --patch 配置/patch.yml");
    assert_eq!(host.tree(), "far near=null");
    sandbox.place(&Library::of("greeter").patched("Hello", "Howdy"), "user", "far");
    host.expect("swapped far");
    assert_eq!(host.call(r#"greeter.greet {"name":"Ada"}"#), r#""Howdy, Ada!""#);
}

#[test]
fn patches_reach_into_groups_and_inserted_rows_52_63_64_66_67_68_88() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write(
        PROFILE_PATCH,
        "- {id: a, name: note, config: {text: guarded}}
- {id: b, disabled: true}
- {id: g, insert: [{id: inner, name: note}]}
- insert: [{id: top, name: note}, {id: off, name: note}]
- {id: top, config: {text: later}}
- {id: off, disabled: true}
- {id: h, config: [{id: new, name: note}]}
- {id: new, config: {text: reached}}",
    );
    let host = sandbox.host(
        "- {id: g, group: true, config: [{id: a, name: note}, {id: b, name: note}]}
- {id: h, group: true, config: [{id: old, name: note}]}",
    );
    assert_eq!(host.tree(), "a=guarded inner=null new=reached top=later");
    assert_eq!(["a", "inner", "b", "off", "old"].map(|id| host.starts(id)), [1, 1, 0, 0, 0]);
}

#[test]
fn an_includes_patches_outlast_edits_of_its_file_69_72() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let include =
        |patches| format!("- {{id: t, name: 'cordis:include', config: {{path: team/rows.yml, patches: [{patches}]}}}}");
    sandbox.write("team/rows.yml", "- {id: a, name: note, config: {text: file}}");
    let host = sandbox.host(&include("{id: a, config: {text: !!js 6 * 7}}"));
    assert_eq!(host.tree(), "t:a=42");
    assert_says(&sandbox.ok("--dump-config --config cordis.yml"), &["!!js", "6 * 7"]);
    sandbox.write("team/rows.yml", "- {id: a, name: note, config: {text: edited}}\n- {id: b, name: note}");
    host.becomes("t:a=42 t:b=null");
    host.edit(&include("{id: b, config: {text: new}}"), "t:a=edited t:b=new");
    host.edit(&include(""), "t:a=edited t:b=null");
}

#[test]
fn expressions_see_the_process_and_the_home_73() {
    let mut sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.environment.push(("WHO", "Ada".into()));
    let rows = |disabled| {
        format!(
            "- {{id: env, name: note, config: {{text: !!js process.env.WHO + typeof process.platform + typeof process.cwd()}}}}
- {{id: home, name: note, config: {{text: !!js tenonHomePath('x')}}}}
- {{id: maybe, name: note, disabled: !!js process.env.WHO === '{disabled}'}}"
        )
    };
    let (host, always) =
        (sandbox.host(&rows("Ada")), format!("env=Adastringstring home={}", sandbox.home.join("x").display()));
    assert_eq!(host.tree(), always);
    host.edit(&rows("Grace"), &format!("{always} maybe=null"));
}

#[test]
fn a_config_that_reads_a_service_follows_it_70_71() {
    let sandbox = Sandbox::with(&["fixture-note", "fixture-probe"]);
    let rows = |value| {
        format!(
            "- {{name: note, inject: [probe], config: {{text: !!js ctx.probe.value.port}}}}\n- {{name: probe, config: {{value: {value}}}}}"
        )
    };
    let mut host = sandbox.host(&rows("{port: 1}"));
    assert_eq!(host.tree(), "note=1 probe");
    assert_eq!(sandbox.ok("check --config cordis.yml"), "probe\nnote\n");
    host.edit(&rows("{port: 2}"), "note=2 probe");
    sandbox.write("cordis.yml", rows("null"));
    assert_says(&host.expect("no part of this edit"), &["note", "port", "cordis.yml:1:"]);
    host.becomes("note=2 probe");
    host.edit(&rows("{port: 3}"), "note=3 probe");
}

#[test]
fn a_row_waits_for_what_it_injects_and_for_no_idle_sibling_31() {
    let sandbox = Sandbox::with(&["fixture-note", "fixture-probe"]);
    let host =
        sandbox.host("- {id: a, name: note, inject: [probe]}\n- {id: b, name: note, inject: [never], optional: true}");
    assert_eq!(host.tree(), "a=null b:pending probe");
}

#[test]
fn a_dump_loads_again_names_its_layers_and_runs_nothing_87() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    sandbox.write(
        "cordis.yml",
        "- {id: a, name: note}\n- {id: g, group: true, config: [{id: b, name: note, disabled: true}]}",
    );
    sandbox.write("patch.yml", "- {id: a, config: {text: !!js 'while (true) {}'}}");
    let dump = sandbox.ok("run --dump-config --config cordis.yml --patch patch.yml");
    assert_says(&dump, &["cordis.yml, patched by", "patch.yml", "!!js", "while (true) {}", "disabled: true"]);
    assert_eq!(sandbox.ok("--config cordis.yml check --dump-config --patch patch.yml"), dump);
    sandbox.write("dump.yml", &dump);
    let rows =
        |dump: &str| Vec::from_iter(dump.lines().filter(|line| !line.trim().starts_with('#')).map(str::to_owned));
    assert_eq!(rows(&sandbox.ok("--dump-config --config dump.yml")), rows(&dump));
}

#[test]
fn check_prints_the_order_and_applies_nothing() {
    let sandbox = Sandbox::with(&["doorman", "greeter", "fixture-note"]);
    sandbox.write("cordis.yml", "- {name: note, inject: [greeter], config: {fail: true}}\n- {id: z, name: greeter}");
    assert_eq!(sandbox.ok("check --config cordis.yml"), "z\ndoorman\nnote\n");
    sandbox.write("cordis.yml", "- {id: one, name: greeter}\n- {id: two, name: greeter}");
    sandbox.fails("check --config cordis.yml", &["one", "two", "greeter"]);
}

#[test]
fn a_boot_stops_on_a_named_row_that_does_not_start_84_85() {
    let sandbox = Sandbox::with(&["fixture-note", "greeter"]);
    for (row, words) in [
        ("name: greter", "did you mean `greeter`"),
        ("name: ./absent.so", "absent.so"),
        ("name: note, config: {fail: true}", "told to fail"),
        ("name: note, inject: [greter]", "did you mean `greeter`"),
    ] {
        sandbox.write("patch.yml", format!("- insert: [{{id: culprit, {row}}}]"));
        sandbox.fails("run --patch patch.yml", &["culprit", words]);
        sandbox.write("patch.yml", format!("- insert: [{{id: culprit, optional: true, {row}}}]"));
        assert_says(&sandbox.start("run --patch patch.yml").tree(), &["culprit:", "greeter"]);
    }
}

#[test]
fn profiles_are_apart_and_share_the_homes_patches_89() {
    let sandbox = Sandbox::with(&["greeter"]);
    sandbox.place(&Library::of("fixture-note"), "home/profiles/work/plugins", "note");
    sandbox.fails("run --profile wrok", &["did you mean `work`", "plugin add"]);
    sandbox.write(HOME_PATCH, "- {id: note, config: {text: shared}}");
    assert_eq!(sandbox.start("run").tree(), "greeter");
    assert!(sandbox.path("home/profiles/default/plugins").is_dir());
    assert_eq!(sandbox.start("--profile work run").tree(), "greeter note=shared");
    sandbox.write(HOME_PATCH, "- {id: greter, disabled: true}");
    sandbox.fails("run", &["did you mean `greeter`"]);
}
