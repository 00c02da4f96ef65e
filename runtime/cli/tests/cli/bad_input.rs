//! Files as people really write them.

use crate::support::{Sandbox, assert_says};

#[test]
fn mistakes_are_errors_with_a_place_and_a_suggestion_64_65_66_86() {
    let sandbox = Sandbox::with(&["greeter"]);
    for (patch, place, words) in [
        ("- id: greter\n  disabled: true", "1:7", "did you mean `greeter`"),
        ("- id: greeter\n  disabeld: true", "2:3", "did you mean `disabled`"),
        ("- id: greeter\n  config:\n    greting: Hi", "3:5", "did you mean `greeting`"),
        ("- id: greeter\n  config:\n    greeting: [1]", "3:15", "string"),
        ("- id: greeter\n  disabled: 'true'", "2:13", "disabled"),
        ("- id: greeter\n  disabled: true\n  disabled: false", "3:3", "duplicate"),
        ("- insert:\n  - {id: a, name: greeter}\n  - {id: a, name: greeter}", "3:10", "duplicate id"),
        ("- id: greeter\n  name: other", "2:9", "does not match"),
        ("- id: greeter\n  insert: [{name: x}]", "1:7", "not a group"),
        ("- id: greeter\n\tdisabled: true", "2:", "tab"),
        ("- id: !!js x", "1:", "!!js"),
        ("- id: greeter\n  config: !env X", "2:", "tag"),
        ("- id: greeter\n  config: {greeting: !!js 'require(\"fs\")'}", "2:", "require"),
        ("id: greeter", "1:1", "list"),
        ("- greeter", "1:3", "mapping"),
    ] {
        sandbox.write("patch.yml", patch);
        sandbox.fails("check --patch patch.yml", &[&format!("patch.yml:{place}"), words]);
    }
    sandbox.fails("run --patch absent.yml", &["cannot read", "absent.yml"]);
    sandbox.fails("run --config absent.yml", &["cannot read", "absent.yml"]);
}

#[test]
fn any_editors_file_works_86() {
    let sandbox = Sandbox::with(&["fixture-note"]);
    let patch = "---\n- id: note\n  disabled: False\n  config: {text: [&a 你好, *a]}\n";
    let utf16 = Vec::from_iter(format!("\u{feff}{patch}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [format!("\u{feff}{patch}").into(), patch.replace('\n', "\r\n").into(), utf16] {
        sandbox.write("patch.yml", bytes);
        assert_eq!(sandbox.start("run --patch patch.yml").tree(), r#"note=["你好","你好"]"#);
    }
    for nothing in ["", "# later\n", "[]", "- {id: absent, optional: true, disabled: true}"] {
        sandbox.write("patch.yml", nothing);
        assert_eq!(sandbox.start("run --patch patch.yml").tree(), "note=null");
    }
}

#[test]
fn the_options_of_a_tree_may_follow_those_of_its_front_end() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.yml", "- id: web-servre");
    for arguments in ["web --no-open --port 0 --patch typo.yml", "mcp --work-tools --patch=typo.yml"] {
        sandbox.fails(arguments, &["typo.yml:1", "web-servre"]);
    }
    sandbox.fails("--profile web --patch typo.yml web", &["typo.yml:1"]);
    assert_says(&sandbox.ok("mcp --work-tools --dump-config"), &["tool-bash"]);
    assert_says(&sandbox.ok("web --help"), &["--no-open", "--patch"]);
    assert_says(&sandbox.ok("--profile headless --help"), &["--resume"]);
    assert_says(&sandbox.ok("--profile headless -h"), &["--resume"]);
    for general in ["--help", "--profile default --help"] {
        assert_says(&sandbox.ok(general), &["Examples:"]);
    }
    assert_says(&sandbox.ok("--profile headless check --help"), &["Usage: tenon check"]);
}
