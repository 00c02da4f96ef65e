//! What a host relies on beyond the rows themselves.

use std::collections::BTreeSet;
use std::fs;

use tenon_compose::{Diagnostic, ErrorKind, Inputs, LayerKind, Library, Row, compose};

use crate::support::{Fixture, environment};

fn rows(files: &str) -> Vec<Row> {
    Fixture::new(files).compose().unwrap().rows(&environment()).unwrap()
}

#[test]
fn a_plugins_complaint_points_into_the_layer_that_set_the_key() {
    let fixture =
        Fixture::new("- {name: a, config: {list: [x, 'y']}}\n=== user.yml\n- id: a\n  merge:\n    greting: Hi");
    let config = &fixture.compose().unwrap().rows(&environment()).unwrap()[0].config;
    let diagnostic = Diagnostic::error("its config does not fit the new build")
        .context("greeter was not reloaded")
        .at(&config.locate(["greting"]).unwrap().key, "unknown key; did you mean `greeting`?")
        .note("build 9f2c41d0 is still serving");
    let expected = "\
error: greeter was not reloaded: its config does not fit the new build
  ┌─ user.yml:3:5
3 │     greting: Hi
  │     ^^^^^^^ unknown key; did you mean `greeting`?
  = build 9f2c41d0 is still serving";
    assert_eq!(fixture.relative(&diagnostic.to_string()), expected);

    for (path, place, exact) in [(["list", "1"], "cordis.yml:1:32", true), (["list", "7"], "cordis.yml:1:28", false)] {
        let location = config.locate(path).unwrap();
        assert_eq!((fixture.relative(&location.value.to_string()).as_str(), location.exact), (place, exact));
    }
}

#[test]
fn rows_differ_only_when_they_would_run_differently() {
    let row = |text: &str| rows(text).into_iter().find(|row| row.id == "a").unwrap();
    let before = row("- {name: a, config: {x: 1, y: b}, isolate: {s: A}}");
    let moved = "- name: z\n- {group: true, isolate: {s: A}, config: [{name: a, config: {y: 'b', x: 0x1}}]}";
    assert_eq!(before, row(moved));
    for change in
        ["merge: {x: 2}", "isolate: {s: B}", "inject: [s]", "disabled: true", "process: true", "optional: true"]
    {
        assert_ne!(before, row(&format!("{moved}\n=== user.yml\n- {{id: a, {change}}}")), "{change}");
    }
}

#[test]
fn a_leftover_patch_cannot_undo_a_removal() {
    let fixture = Fixture::new("=== lib/a.so\n=== user.yml\n- {id: a, config: 1}");
    let before: BTreeSet<_> = fixture.compose().unwrap().ids().map(str::to_owned).collect();
    fs::remove_file(fixture.path("lib/a.so")).unwrap();
    assert_eq!(fixture.compose().unwrap_err().kind, ErrorKind::UnknownId("a".into()));
    let tree = fixture.compose_with(Inputs { lenient_ids: Some(&before), ..Inputs::default() }).unwrap();
    assert_eq!((tree.ids().count(), tree.warnings.len()), (0, 1));
    assert_eq!(fixture.compose_with(Inputs { forgiving: true, ..Inputs::default() }).unwrap().missed, before);
}

#[test]
fn a_library_that_does_not_fit_is_named() {
    let error = Fixture::new("=== lib/a.so\n- {id: ghost}").compose().unwrap_err();
    assert_eq!(error.kind, ErrorKind::Library("a".into()));
    let libraries = &["/1.so", "/2.so"].map(|path| Library { plugin: "a".into(), path: path.into(), patch: None });
    let error = compose(&Inputs { libraries, ..Inputs::default() }).unwrap_err();
    assert_eq!(error.to_string(), "error: two libraries hold `a`\n = remove /1.so or /2.so");
}

#[test]
fn a_home_patch_must_match_in_some_profile() {
    let fixture = Fixture::new("=== home.yml\n- {id: web, disabled: true}");
    let knowing =
        |known: &str| fixture.compose_with(Inputs { in_other_profile: Some(&|id| id == known), ..Inputs::default() });
    assert!(knowing("web").unwrap().warnings.is_empty());
    assert_eq!(knowing("webb").unwrap_err().kind, ErrorKind::UnknownId("web".into()));
}

#[test]
fn layers_outlive_their_files() {
    let include = "- {id: i, name: 'cordis:include', config: {path: x.yml}}";
    let fixture = Fixture::new(&format!(
        "{include}\n=== x.yml\n=== y.yml\n- name: a\n=== user.yml\n- {{id: i, config: {{path: y.yml}}}}"
    ));
    let read = |kind, name| [fixture.reader.file(kind, &fixture.path(name)).unwrap()];
    let (bundles, patches) = (&read(LayerKind::Rows, "cordis.yml"), &read(LayerKind::Patches, "user.yml"));
    let first = compose(&Inputs { bundles, patches, ..Inputs::default() }).unwrap();
    assert_eq!(first.files, ["cordis.yml", "user.yml", "x.yml", "y.yml"].map(|name| fixture.path(name)).into());

    first.files.iter().for_each(|file| fs::remove_file(file).unwrap());
    let libraries = &[Library { plugin: "b".into(), path: "/b.so".into(), patch: None }];
    let second = compose(&Inputs { bundles, patches, libraries, ..Inputs::default() }).unwrap();
    assert_eq!(Vec::from_iter(second.ids()), ["i", "b", "i:a"]);
    assert_eq!(
        fixture.reader.file(LayerKind::Rows, &fixture.path("cordis.yml")).unwrap_err().kind,
        ErrorKind::Unreadable
    );
}

#[test]
fn includes_are_vetted_and_watched_even_when_refused() {
    let mut fixture = Fixture::new("- {name: 'cordis:include', config: {path: x.yml}}\n=== x.yml");
    let vet = |path: &std::path::Path| if path.ends_with("x.yml") { Err("others may write it".into()) } else { Ok(()) };
    fixture.reader = fixture.reader.clone().with_vet(vet);
    assert!(fixture.outcome().contains("others may write it"));
    assert_eq!(fixture.reader.files(), ["cordis.yml", "x.yml"].map(|name| fixture.path(name)));
}

#[test]
fn a_dump_says_which_layers_made_each_row() {
    let fixture = Fixture::new(
        "- name: a\n- name: b\n- {id: g, group: true, config: [{name: c}]}
=== user.yml\n- {id: c, config: {x: [{y: 1, z: []}]}}\n=== home.yml\n- {id: c, disabled: true}",
    );
    let expected = "\
# == cordis.yml
- id: a
  name: a
- id: b
  name: b
- id: g
  name: cordis:group
  group: true
  config:
    # == cordis.yml, patched by user.yml, home.yml
    - id: c
      name: c
      disabled: true
      config:
        x:
          - y: 1
            z: []
";
    assert_eq!(fixture.relative(&fixture.compose().unwrap().dump()), expected);
}
