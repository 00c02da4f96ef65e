use crate::support::*;
use serde_json::json;
use std::fs;
use tenon_sdk::prelude::*;
use tenon_tests::{Library, checkout};

const EXAMPLE: &str = include_str!("../../../plugins/examples/concierge/concierge.c");

#[derive(Serialize, Deserialize, Event)]
#[event(name = "door/opened")]
struct Opened(u32);

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Welcome {
    greeting: String,
    visitors: u32,
}

#[tenon_sdk::service(name = "concierge")]
trait ConciergeService {
    fn welcome(&self, name: &str) -> Welcome;
}

#[test]
fn the_example_provides_injects_listens_swaps_and_rolls_back() {
    assert!(EXAMPLE.lines().count() < 80);
    let site = Site::new();
    let file = site.put("concierge", &site.compile(EXAMPLE, &[]));
    let runtime = site.builder().unwatched().start().unwrap();
    assert!(try_call(&runtime, "concierge.welcome", "{}").is_err(), "it waits for the greeter");
    site.put("greeter", &Library::of("greeter"));
    accept(&runtime);

    let open_door = || runtime.context().emit(&Opened(1)).unwrap();
    let welcome = || call(&runtime, "concierge.welcome", r#"{"name": "Zoë \"Z\""}"#);
    open_door();
    assert_eq!(welcome(), json!({"greeting": "Hello, Zoë \"Z\"!", "visitors": 1}));
    let typed = runtime.get::<Concierge>().unwrap().welcome("Ada").unwrap();
    assert_eq!(typed, Welcome { greeting: "Hello, Ada!".into(), visitors: 1 });
    assert_mentions(try_call(&runtime, "concierge.welcome", "{}").unwrap_err(), &["name"]);
    assert_mentions(try_call(&runtime, "concierge.leave", "{}").unwrap_err(), &["only `welcome`"]);

    // This build fails after it has provided the service.
    site.put("concierge", &site.compile(&EXAMPLE.replace("door/opened", "door opened"), &[]));
    assert_mentions(refuse(&runtime), &["concierge was not reloaded", "is no name", "still serving"]);
    open_door();
    assert_eq!(welcome()["visitors"], 2);
    assert_eq!(site.mapped(&runtime), 2);

    site.put("concierge", &site.compile(&EXAMPLE.replace("visitors, 1)", "visitors, 10)"), &["-O2"]));
    accept(&runtime);
    open_door();
    assert_eq!(welcome()["visitors"], 10);
    assert_eq!(site.mapped(&runtime), 2);

    fs::remove_file(file).unwrap();
    accept(&runtime);
    assert_eq!(site.mapped(&runtime), 1);
}

#[test]
fn the_plugin_in_the_manual_loads() {
    let manual = fs::read_to_string(checkout().join("docs/c.md")).unwrap();
    let source = manual.split_once("```c\n").and_then(|(_, rest)| rest.split_once("```")).unwrap().0;
    let site = Site::new();
    let file = site.put("hello", &site.compile(source, &[]));
    let runtime = site.builder().strict().unwatched().start().unwrap();
    assert_eq!(runtime.status().plugin("hello").unwrap().state, tenon_runtime::FiberState::Active);
    assert!(tenon_loader::LibraryFile::read(file).unwrap().embedded().asset("client.js").is_some());
}

#[test]
fn a_plugin_that_was_built_against_the_first_headers_still_runs() {
    let site = Site::new();
    let source = format!("#include {:?}", checkout().join("tests/frozen/abi-1/concierge.c"));
    site.put("concierge", &site.compile(&source, &[]));
    site.put("greeter", &Library::of("greeter"));
    let runtime = site.builder().strict().unwatched().start().unwrap();
    runtime.context().emit(&Opened(1)).unwrap();
    let welcome = runtime.get::<Concierge>().unwrap().welcome("Ada").unwrap();
    assert_eq!(welcome, Welcome { greeting: "Hello, Ada!".into(), visitors: 1 });
    runtime.clear();
    assert_eq!(site.mapped(&runtime), 0);
}
