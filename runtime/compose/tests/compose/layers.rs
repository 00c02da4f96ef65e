//! Rows, groups, includes, patches and libraries.

use crate::support::{Fixture, check, encodings};

#[test]
fn yaml_as_people_write_it() {
    check(&[
        ("", ""),
        ("# nothing yet\n=== user.yml\n# nor here\n=== home.yml\n[]\n=== extra.yml\n---\n", ""),
        ("%YAML 1.2\n---\n- name: a\n  disabled: False\n...\n", "a"),
        ("---\n- name: a\n---\n", "a"),
        ("- name: a\r\n  config:\r\n    text: |\r\n      x\r\n      y\r\n", r#"a {"text":"x\ny\n"}"#),
        ("[\n\t{\n\t\t\"name\": \"a\",\n\t\t\"config\":{\"n\":1}\n\t}\n]", r#"a {"n":1}"#),
        ("- name:\ta\t# tabs may separate\n\t\n- name: b", "a; b"),
        ("- name: a\n  config: |\n    all:\n    \tmake\n", r#"a "all:\n\tmake\n""#),
        ("- {name: a, config: &c {x: 1}}\n- {name: b, config: *c}", r#"a {"x":1}; b {"x":1}"#),
        (
            "- &a {name: a, process: true}\n- {name: b, <<: [*a, {process: false, optional: true}]}",
            "a process; b optional process",
        ),
        ("- {name: a, config: {'<<': 1, 80: x, true: y}}", r#"a {"80":"x","<<":1,"true":"y"}"#),
        (
            "- {name: a, config: [no, '1', 0x1f, 0o17, -2, 1e3, .5, ~, inf, -nan, 1.2.3]}",
            r#"a ["no","1",31,15,-2,1000.0,0.5,null,"inf","-nan","1.2.3"]"#,
        ),
        ("- name: a\n  config:\n  inject:\n  isolate:\n", "a"),
    ]);
}

#[test]
fn every_encoding_reads_the_same() {
    for bytes in encodings("# 设置 🙂\r\n- id: größe\r\n  name: ./插件/libx.so\r\n") {
        let fixture = Fixture::new("");
        fixture.write("cordis.yml", bytes);
        assert_eq!(fixture.outcome(), "größe <插件/libx.so>");
    }
}

#[test]
fn names_and_omitted_ids() {
    check(&[
        ("- name: '@acme/x'\n- name: '@deepseek-ai/dsh-web'", "@acme/x; web"),
        ("- name: '@deepseek-ai/dsh-web/startup'", "web/startup"),
        (
            "- name: libmy_tool.so\n- name: ~/src/b/\n- name: /opt/c.dll",
            "my-tool <libmy_tool.so>; b <me/src/b>; c </opt/c.dll>",
        ),
        ("- {name: a, config: 1}\n- name: other\n- {name: a, config: 2}", "a 1; other; a#2 <a> 2"),
        ("- name: a\n- {id: a, name: b}", "a#2 <a>; a <b>"),
        ("- {group: true, config: [{name: z}, {name: y}]}", "group.y group; z; y"),
    ]);
}

#[test]
fn groups_pass_their_settings_down() {
    let nested =
        "- {id: outer, name: 'cordis:group', config: [{name: a}, {id: inner, group: true, config: [{name: b}]}]}";
    let patched = |patches| format!("{nested}\n=== user.yml\n{patches}");
    check(&[
        (&patched("- {id: inner, disabled: true}"), "outer group; a; inner group off; b off"),
        (
            &patched("- {id: outer, disabled: true}\n- {id: b, disabled: false}"),
            "outer group off; a off; inner group off; b off",
        ),
        (
            &patched("- {id: inner, inject: [x], optional: true}\n- {id: b, inject: [w]}"),
            "outer group; a; inner group optional +x; b optional +w +x",
        ),
        (
            &patched("- {id: outer, process: true}\n- {id: inner, process: false}"),
            "outer group process; a process; inner group; b",
        ),
        (
            &patched(
                "- {id: outer, isolate: {s: true}}\n- {id: inner, isolate: {s: A}}\n- {id: b, isolate: {s: true, t: false}}",
            ),
            "outer group s=private:outer; a s=private:outer; inner group s=shared:A; b s=private:b",
        ),
    ]);
}

#[test]
fn patches_apply_in_order() {
    let base = "- {name: a, config: {x: 1, deep: {y: 2, z: 3}}}\n- {id: g, group: true, config: [{name: b}]}";
    let patched = |patches| format!("{base}\n=== user.yml\n- {{id: a, config: {{x: 1}}}}\n{patches}");
    check(&[
        (&patched("- {id: b, name: b, config: [1]}"), r#"a {"x":1}; g group; b [1]"#),
        (&patched("=== home.yml\n- {id: a, config: 2}\n=== extra.yml\n- {id: a, config: 3}"), "a 3; g group; b"),
        (
            &patched("- {id: g, insert: [{name: c}]}\n- insert: [{name: d}]\n- {id: c, disabled: true}"),
            r#"a {"x":1}; g group; b; c off; d"#,
        ),
        (&patched("- {id: g, config: [{name: c}]}\n- {id: c, config: 1}"), r#"a {"x":1}; g group; c 1"#),
        (&patched("- {id: g, config: [{name: c}]}\n- {id: b, config: 1}"), "no row has the id `b` … user.yml:3:8"),
        (&patched("- {id: ghost, optional: true, config: 1}\n- {id: a, config: }"), "a; g group; b"),
        (&patched("- {id: b, merge: {k: 1, gone: null}}"), r#"a {"x":1}; g group; b {"k":1}"#),
        (
            &format!("{base}\n=== user.yml\n- {{id: a, merge: {{deep: {{y: ~, w: [4]}}}}}}"),
            r#"a {"deep":{"w":[4],"z":3},"x":1}; g group; b"#,
        ),
        ("- {id: w, name: web}\n=== user.yml\n- {id: w, name: '@deepseek-ai/dsh-web', disabled: true}", "w <web> off"),
        ("- name: shell\n=== home.yml\n- {id: shel, disabled: true}", "error: … home.yml:1:8 … did you mean `shell`?"),
        ("- name: a\r- name: b\r- nam: c", "cordis.yml:3:3 … 3 │ - nam: c"),
    ]);
}

#[test]
fn includes_have_their_own_ids_and_folder() {
    let with =
        |rows| format!("{rows}\n=== sub/more.yml\n- {{id: a, name: ./a, config: 1}}\n=== sub/other.yml\n- name: z");
    check(&[
        (
            &with("- {name: 'cordis:include', config: {path: sub/more.yml}}"),
            "include.more group; include.more:a <sub/a> 1",
        ),
        (
            &with(
                "- {id: i, name: 'cordis:include', config: {path: sub/more.yml, patches: [{id: a, config: 2}, {insert: [{name: ./b}]}]}}",
            ),
            "i group; i:a <sub/a> 2; i:b <b>",
        ),
        (
            &with(
                "- &i {id: i, name: 'cordis:include', config: {path: sub/more.yml}}\n- {<<: *i, id: j}\n=== user.yml\n- {id: 'j:a', disabled: true}",
            ),
            "i group; i:a <sub/a> 1; j group; j:a <sub/a> off 1",
        ),
        (
            &with(
                "- {id: i, name: 'cordis:include', config: {path: sub/more.yml}}\n=== user.yml\n- {id: i, config: {path: sub/other.yml}}",
            ),
            "i group; i:z <z>",
        ),
        (
            &with("- {id: i, name: 'cordis:include', config: {path: sub/more.yml}}\n=== user.yml\n- {id: a}"),
            "unknown id … did you mean `i:a`?",
        ),
        ("- {id: i, name: 'cordis:include', config: {path: no.yml, initial: [{name: a}]}}", "i group; i:a <a>"),
    ]);
}

#[test]
fn a_library_is_mounted_once() {
    let bundled = "=== lib/a.so\n- {id: a, config: 1}\n- insert: [{name: helper}]";
    check(&[
        ("=== lib/b.so\n=== lib/a.so", "a <lib/a.so> implicit; b <lib/b.so> implicit"),
        ("=== lib/a.so\n=== user.yml\n- {id: a, name: a, disabled: true}", "a <lib/a.so> off"),
        ("- {id: x, name: a}\n- {id: y, name: a}\n=== lib/a.so", "x <lib/a.so>; y <lib/a.so>"),
        ("- {id: x, name: ./lib/a.so}\n=== lib/a.so", "x <lib/a.so>"),
        ("- {id: x, name: ./crate}\n=== crate\na\n=== lib/a.so", "x <crate>"),
        ("=== lib/a.so\n=== user.yml\n- insert: [{name: a, config: 2}]", "a <lib/a.so> 2"),
        (bundled, "a <lib/a.so> implicit 1; helper"),
        (&format!("{bundled}\n=== user.yml\n- {{id: a, config: 2}}"), "a <lib/a.so> 2; helper"),
        (&format!("- {{name: a, config: 2}}\n{bundled}"), "a <lib/a.so> 2; helper"),
        (&format!("- {{id: x, name: a}}\n- {{id: helper, name: helper}}\n{bundled}"), "x <lib/a.so>; helper"),
        ("=== lib/a.so\n- insert: [{id: own, name: a}]", "own <lib/a.so>"),
        ("- {id: x, name: a}\n=== lib/a.so\n- insert: [{id: own, name: a}]", "x <lib/a.so>"),
        (
            "- {id: g, group: true, config: [{id: x, name: a}]}\n=== lib/a.so\n=== user.yml\n- {id: g, config: []}",
            "g group; a <lib/a.so> implicit",
        ),
        ("- {id: x, name: a}\n=== lib/a.so\n=== user.yml\n- {id: a, disabled: true}", "unknown id … did you mean `x`?"),
        (
            "=== lib/a.so\n=== user.yml\n- {id: a, disabled: true}\n- insert: [{id: x, name: a}]",
            "x <lib/a.so>\nwarning: the patch for `a` has no effect … user.yml:1:8",
        ),
        ("- {id: a, name: other}\n=== lib/a.so", "duplicate id `a` … cordis.yml:1:17 … lib/a.so holds"),
    ]);
}
