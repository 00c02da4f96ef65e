//! Every mistake is named, with its place.

use std::time::{Duration, Instant};

use tenon_compose::limits;

use crate::support::{Fixture, check};

#[test]
fn bad_yaml() {
    check(&[
        ("- name: a\n  config: [1", "not valid YAML … cordis.yml:"),
        ("- id:\u{a0}a\n  name:\u{a0}a\n  config: 1", "not valid YAML … no-break space at cordis.yml:2:8"),
        ("- name: @acme/x", "not valid YAML … in quotes"),
        ("- name: a\n\tconfig: 1", "a tab is used … cordis.yml:2:1"),
        ("- name: a\n  config:\n\t\tx: 1", "a tab is used … cordis.yml:3:1"),
        ("- name: a\n  config:\n  \tx: 1", "a tab is used … cordis.yml:3:3"),
        ("- name: a\n  config:\n    \tx: 1", "a tab is used … cordis.yml:3:5"),
        ("\t- name: a", "a tab is used … cordis.yml:1:1"),
        ("- name: a\n  config: {x: 1,\n    'x': 2}", "duplicate key … cordis.yml:3:5 … line 2"),
        ("- name: a\n---\n- name: b", "one YAML document … cordis.yml:3:1"),
        ("- {name: a, config: !env X}", "unknown tag `!env` … cordis.yml:1:21"),
        ("- {name: a, config: !!set {x}}", "unknown tag `!!set` … `!!js`"),
        ("- {name: a, config: *nowhere}", "cordis.yml:1:21 … anchor"),
        ("- &a {name: a, config: *a}", "cannot contain itself … cordis.yml:1:24"),
        ("- {name: a, config: {<<: 1}}", "`<<` merges must be a mapping … found a number"),
        ("- {name: a, config: {[1]: 2}}", "a key must be text … found a list"),
        ("- {name: a, config: .inf}", "out of range … cordis.yml:1:21"),
        ("- {name: a, config: 99999999999999999999999}", "out of range … quotes"),
        ("-\0 \0n\0", "not UTF-8 … cordis.yml:1:2"),
    ]);
    let fixture = Fixture::new("");
    fixture.write("cordis.yml", b"- name: a\n  config: caf\xe9");
    assert!(fixture.outcome().contains("bad byte is at cordis.yml:2:14"));
}

#[test]
fn bad_rows() {
    check(&[
        ("name: a", "must be a list … found a mapping"),
        ("- a", "a row must be a mapping … cordis.yml:1:3"),
        ("- name: a\n-\n", "a row must be a mapping … found nothing"),
        ("- id: a", "needs a `name` … cordis.yml:1:3"),
        ("- name:\n  id: a", "`name` must be … cordis.yml:1:8 … found nothing"),
        ("# é 🙂\n- {id: 'ü', name: a, disbled: true} # ñ", "cordis.yml:2:22 … did you mean `disabled`?"),
        ("- name: a\n  config: |\n    é 🙂\n- name: é b\n  Config: 1", "cordis.yml:5:3 … did you mean `config`?"),
        ("- {name: a, greeting: Hi}", "`greeting` … go under `config`"),
        ("- {name: a, intercept: {}}", "`intercept` … dsh feature"),
        ("- insert: []", "`insert` … belongs in a patch"),
        ("- {name: a, disabled: yes}", "cordis.yml:1:23 … did you mean `true`?"),
        ("- {name: a, optional: 'false'}", "found text … did you mean `false`?"),
        ("- {id: 7, name: a}", "`id` must be text … quotes"),
        ("- {name: a, inject: tools}", "`inject` must be a list … cordis.yml:1:21"),
        ("- {name: a, isolate: {s: 1}}", "`true` or a label … cordis.yml:1:26"),
        ("- {name: a, group: true}", "`a` is not a group … cordis.yml:1:20"),
        ("- name: cordis:gruop", "unknown name … did you mean `cordis:group`?"),
        ("- name: https://example.com/a.so", "URL … tenon plugin add"),
        ("- name: !!js x", "`name` must be … `!!js` works only"),
        ("- {group: true, config: !!js x}", "must be a list … `!!js` works only"),
        ("- name: a\n  config: !!js a ? b : c", "cordis.yml:2: … in quotes"),
        ("- name: a\n  config: !!js [1]", "followed by an expression … in quotes"),
        ("- name: a\n  config: !!js\n", "followed by an expression … cordis.yml:2:"),
        (
            "- {id: a, name: x}\n- {group: true, config: [{id: a, name: y}]}",
            "duplicate id `a` … cordis.yml:2:31 … cordis.yml:1:17",
        ),
        ("- name: cordis:include", "needs a file … path"),
        ("- {name: 'cordis:include', config: {pth: x}}", "`pth` … did you mean `path`?"),
        ("- {name: 'cordis:include', config: {path: no.yml}}", "cannot read no.yml … cordis.yml:1:43"),
        ("- {name: 'cordis:include', config: {path: sub}}\n=== sub/x", "cannot read sub … not a regular file"),
        ("- {name: 'cordis:include', config: {path: x.yml}}\n=== x.yml\n- nme: a", "x.yml:1:3 … did you mean `name`?"),
        ("=== lib/a.so\n- insert: [{name: ./b}]", "absolute path … a:1:19"),
    ]);
}

#[test]
fn bad_patches() {
    let patched = |patch| format!("- {{name: shell, config: 1}}\n- {{id: g, group: true}}\n=== user.yml\n{patch}");
    check(&[
        (&patched("- {id: shel, disabled: true}"), "no row has the id `shel` … user.yml:1:8 … did you mean `shell`?"),
        (&patched("- {id: late}\n- insert: [{name: late}]"), "`late` … rows added before it"),
        (&patched("- {id: new, name: new}"), "`new` … `- insert:`"),
        (&patched("- name: new"), "needs an `id` or `insert` … user.yml:1:3"),
        (&patched("- {id: shell, name: bash}"), "does not match … user.yml:1:21 … name is `shell`"),
        (&patched("- {id: shell, insert: []}"), "cannot insert … not a group"),
        (&patched("- {insert: [], disabled: true}"), "`disabled` … beside `insert`"),
        (&patched("- insert: [{id: shell, name: shell}]"), "duplicate id … user.yml:1:17"),
        (&patched("- {id: shell, merge: {x: 1}}"), "cannot merge … cordis.yml:1:25 is not a mapping"),
        (&patched("- {id: shell, merge: 1}"), "`merge` must be a mapping … user.yml:1:22"),
        (&patched("- {id: g, merge: {x: 1}}"), "cannot merge into a group … `insert`"),
        (&patched("id: shell"), "patches must be a list … user.yml:1:1"),
    ]);
}

#[test]
fn limits_are_enforced_at_once() {
    let include = |file: &str| format!("- {{name: 'cordis:include', config: {{path: {file}}}}}\n");
    let chain = |width: usize, depth: usize| -> String {
        let files =
            (0..depth).map(|level| format!("{}=== {level}.yml\n", include(&format!("{level}.yml")).repeat(width)));
        files.collect()
    };
    let laughs: String = (0..30).map(|n| format!("  - &a{} [*a{n}, *a{n}, *a{n}]\n", n + 1)).collect();
    let tower: String = (0..70).map(|n| format!("  - &a{} [*a{n}]\n", n + 1)).collect();
    let groups: String =
        (0..20).map(|n| format!("- {{id: g{n}, insert: [{{id: g{}, group: true}}]}}\n", n + 1)).collect();
    let started = Instant::now();
    check(&[
        (&"#".repeat(limits::LAYER_BYTES + 1), "too large … 8 MiB"),
        (&"[".repeat(100_000), "nested too deeply … 64"),
        (&"- ".repeat(100_000), "nested too deeply … 64"),
        (&format!("- name: a\n  config:\n  - &a0 x\n{laughs}"), "aliases expand … 16 MiB"),
        (&format!("- name: a\n  config:\n  - &a0 x\n{tower}"), "nested too deeply … 64"),
        (&include("cordis.yml"), "cannot include … includes itself"),
        (&chain(1, limits::INCLUDE_DEPTH + 1), "cannot include 8.yml … nested 8 deep"),
        (&chain(10, limits::INCLUDE_DEPTH), "cannot include … 256 includes"),
        (&format!("- {{id: g0, group: true}}\n=== user.yml\n{groups}"), "groups are nested too deeply … 16"),
    ]);
    assert!(started.elapsed() < Duration::from_secs(10));
    assert!(Fixture::new(&chain(1, limits::INCLUDE_DEPTH)).compose().is_ok());
}
