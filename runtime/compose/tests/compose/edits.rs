//! Edits change what was asked and nothing else, in every encoding and line ending.

use tenon_compose::Error;
use tenon_compose::edit::{allow_absence, clear_disabled, drop_patches, merge_config, set_disabled};

use crate::support::encodings;

#[track_caller]
fn check(edit: impl Fn(&[u8]) -> Result<Vec<u8>, Error>, cases: &[(&str, &str)]) {
    for (before, after) in cases {
        let edited = edit(before.as_bytes()).unwrap_or_else(|error| panic!("{before}\n{error}"));
        assert_eq!(String::from_utf8(edited).unwrap(), *after);
        if before.contains('\n') {
            let [before, after] = [before, after].map(|text| encodings(&text.replace('\n', "\r\n")));
            assert_eq!(before.map(|file| edit(&file).unwrap()), after);
        }
    }
}

#[test]
fn disabling() {
    check(
        |file| set_disabled("p.yml", file, "a", true),
        &[
            ("", "- id: a\n  disabled: true\n"),
            ("# é", "# é\n- id: a\n  disabled: true\n"),
            ("# mine\n[]\n", "# mine\n- id: a\n  disabled: true\n"),
            ("--- [] # none\n...\n", "---  # none\n- id: a\n  disabled: true\n...\n"),
            ("  - id: b\n\n# end\n", "  - id: b\n\n# end\n  - id: a\n    disabled: true\n"),
            ("-   id: 'a' # é\n    config: 1\n", "-   id: 'a' # é\n    disabled: true\n    config: 1\n"),
            ("- id: a\n  disabled:   False # why\n", "- id: a\n  disabled:   true # why\n"),
            ("- id: a\n  disabled: True\n", "- id: a\n  disabled: True\n"),
            ("- id: a\n  disabled: !!js \"x\" # why\n", "- id: a\n  disabled: true # why\n"),
            ("- id: a\n  disabled: !!js |\n    x\n- id: b\n", "- id: a\n  disabled: true\n- id: b\n"),
            ("- {id: a}\n- {id: a, config: 1}\n", "- {id: a}\n- {id: a, disabled: true, config: 1}\n"),
            ("- &p {id: a} # x\n", "- &p {id: a, disabled: true} # x\n"),
            ("- id: b\n  config: |\n    x\n", "- id: b\n  config: |\n    x\n- id: a\n  disabled: true\n"),
            ("[{id: b}] # x", "[{id: b}, {id: a, disabled: true}] # x"),
            ("[\n  {id: b}, # x\n]\n", "[\n  {id: b},\n  {id: a, disabled: true}, # x\n]\n"),
            ("- &p {id: a}\n- {<<: *p, id: b}\n", "- &p {id: a}\n- {<<: *p, id: b}\n- id: a\n  disabled: true\n"),
        ],
    );
}

#[test]
fn clearing() {
    check(
        |file| clear_disabled("p.yml", file, "a"),
        &[
            ("# top\n- id: a\n  disabled: true\n- id: b\n", "# top\n- id: b\n"),
            ("- id: a\n  disabled: true # why\n  config: 1\n", "- id: a\n  # why\n  config: 1\n"),
            ("- disabled: true # why\n  id: a\n  config: 1\n", "- # why\n  id: a\n  config: 1\n"),
            ("- {id: a, config: 1, disabled: true}\n", "- {id: a, config: 1}\n"),
            ("[{id: a, disabled: true}]", "[]"),
            ("- {id: a, disabled: true, mayBeAbsent: true}\n- id: b\n", "- id: b\n"),
        ],
    );
}

#[test]
fn allowing_absence() {
    check(
        |file| allow_absence("p.yml", file, "a"),
        &[
            ("- {id: a, config: 1}\n", "- {id: a, config: 1}\n- id: a\n  mayBeAbsent: true\n"),
            ("- {id: a, mayBeAbsent: true}\n", "- {id: a, mayBeAbsent: true}\n"),
        ],
    );
}

#[test]
fn merging() {
    let changes = serde_json::json!({"n": null, "s": {"t": ["北京: #1", "true", 1.5]}});
    let new = "- id: a\n  merge: {n: null, s: {t: [\"北京: #1\", \"true\", 1.5]}}\n  mayBeAbsent: true\n";
    let marked = |merge| format!("- {{id: a, mayBeAbsent: true, merge: {merge}}}\n");
    let joined = marked("{k: 1, n: null, s: {t: [\"北京: #1\", \"true\", 1.5], u: x}}");
    check(
        |file| merge_config("p.yml", file, "a", &changes),
        &[("", new), (&marked("{k: 1, n: 2, s: {u: x}}"), &joined)],
    );
    for kept in ["- {id: a, merge: {k: 1}} # mine\n".to_owned(), marked("{k: !!js x }"), marked("{s: null}")] {
        check(|file| merge_config("p.yml", file, "a", &changes), &[(&kept, &format!("{kept}{new}"))]);
    }
}

#[test]
fn dropping() {
    check(
        |file| drop_patches("p.yml", file, &["a", "x"]),
        &[
            ("- id: b\n", "- id: b\n"),
            ("[&p {id: a}, # 1\n {id: b}]", "[ # 1\n {id: b}]"),
            ("- &p\n  id: a\n  config: &c 'x' # 1\n- id: b\n", "# 1\n- id: b\n"),
            (
                "# 1\n- id: a # 2\n  # 3\n  config: ['#', \"#\"] # 4\n\n- id: b\n- id: x\n",
                "# 1\n# 2\n# 3\n# 4\n\n- id: b\n",
            ),
            ("-\n  id: a\n  config: |\n    # text\n# kept\n- id: b\n", "# kept\n- id: b\n"),
            ("- id: a\n  config:\n# kept\n- id: b\n", "# kept\n- id: b\n"),
            ("[{id: a}, {id: b}, {id: x}]", "[{id: b}]"),
            ("[\n  {id: a}, # 1\n  {id: b},\n  {id: x},\n]\n", "[\n  # 1\n  {id: b},\n]\n"),
            ("- insert:\n  - name: a\n  - name: b\n- insert: [{id: x, name: c}]\n", "- insert:\n  - name: b\n"),
            ("- insert:\n  - group: true\n    config:\n    - name: a\n", "- insert:\n  - group: true\n    config:\n"),
        ],
    );
}

#[test]
fn an_edit_that_would_break_the_file_is_refused() {
    let error = drop_patches("p.yml", b"- {id: a, config: &c 1}\n- {id: b, config: *c}", &["a"]).unwrap_err();
    assert!(error.to_string().contains("cannot edit p.yml"));
    assert!(set_disabled("p.yml", b"id: a", "a", true).unwrap_err().to_string().contains("must be a list"));
}
