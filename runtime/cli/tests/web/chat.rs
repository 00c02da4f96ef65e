//! The chat's API, with no browser.

use crate::server::event;
use crate::site::Site;
use crate::support::*;
use serde_json::{Value, json};
use tenon_tests::{Cargo, wait_until};

const NO_TITLE_REQUEST: &str = "- { id: session-title, config: { askModel: false } }";

fn records(update: &Value) -> Vec<Value> {
    update["records"].as_array().cloned().unwrap_or_default()
}

#[test]
fn a_stream_that_is_opened_again_misses_and_doubles_nothing() {
    let sandbox = Sandbox::with(&[]);
    sandbox.patch(NO_TITLE_REQUEST);
    let site = Site::start(&sandbox);
    let session = site.act("send", json!({"text": "hello"}));
    let reply = sandbox.model.next().begin("200 OK", &event(json!({"content": "half "}), None));
    let mut seen = Vec::new();
    site.updates(&format!("session={session}")).find(|update| {
        seen.extend(records(update));
        update["reply"]["text"] == "half "
    });

    let next = seen.last().unwrap()["seq"].as_u64().unwrap() + 1;
    let mut updates = site.updates(&format!("session={session}&from={next}"));
    assert_eq!(updates.until("/reply"), json!({"fresh": true, "text": "half ", "reasoning": "", "calling": null}));
    site.act("stop", json!({"session": session}));
    updates.find(|update| {
        seen.extend(records(update));
        seen.last().unwrap()["type"] == "turn/end"
    });
    drop(reply);
    let mut logged = sandbox.records();
    logged.retain(|record| !["request/header", "step/start", "step/end"].contains(&record["type"].as_str().unwrap()));
    assert_eq!(seen, logged);
}

#[test]
fn an_open_approval_follows_a_swap_of_the_chat() {
    let (sandbox, library) = (Sandbox::with(&["fixture-easel"]), Cargo::builtin("tenon-web-chat").library());
    sandbox.patch(NO_TITLE_REQUEST);
    let site = Site::start(&sandbox);
    site.act("send", json!({"text": "paint"}));
    sandbox.model.next().call(&[("paint", r#"{"subject":"wall"}"#)]);
    let mut before = site.updates("");
    let stale = before.until("/prompts/0/id");

    sandbox.add("web-chat", &library);
    before.for_each(drop);
    let id = site.updates("").until("/prompts/0/id");
    let answer = |id: &Value, answer| json!({"id": id, "answer": answer});
    for (wrong, cause) in [
        (answer(&stale, json!({"approval": "allowed-once"})), "answered or withdrawn"),
        (answer(&id, json!({"question": "declined"})), "another kind of prompt"),
    ] {
        assert_contains(&site.post("/api/chat/answer", wrong.to_string()).text().unwrap(), cause);
    }
    site.act("answer", answer(&id, json!({"approval": "allowed-once"})));
    assert_eq!(sandbox.model.next().say("done").last_text(), "painted wall");
}

#[test]
fn a_title_comes_from_the_first_words_and_then_from_the_model() {
    let sandbox = Sandbox::with(&[]);
    let site = Site::start(&sandbox);
    site.act("send", json!({"text": format!("\n{}\nmore", "天".repeat(70))}));
    sandbox.model.next().say("an answer");
    let request = sandbox.model.next().say("“Skies”\n");
    assert!(request.tools().is_empty() && request.last_text().ends_with("more"));
    wait_until("the title", || sandbox.logged("session/title").len() == 2);
    assert_eq!(sandbox.logged("session/title"), [json!({"title": "天".repeat(60) + "…"}), json!({"title": "Skies"})]);
}

#[test]
fn a_bad_action_is_refused_with_its_cause() {
    let sandbox = Sandbox::with(&[]);
    let site = Site::start(&sandbox);
    for (action, body, cause) in [
        ("send", "{", "not the JSON"),
        ("send", r#"{"text": " "}"#, "the message is empty"),
        ("send", r#"{"txt": "hi"}"#, "unknown field `txt`"),
        ("delete", r#"{"session": "../plugins"}"#, "../plugins"),
        ("key", r#"{"provider": "PATH", "key": "x"}"#, "needs no key"),
        ("key", r#"{"provider": "deepseek", "key": "sk a"}"#, "has a space"),
        ("shout", "{}", "unknown variant `shout`"),
    ] {
        let refusal = site.post(&format!("/api/chat/{action}"), body);
        assert_eq!(refusal.status(), 400);
        assert_contains(&refusal.text().unwrap(), cause);
    }
    assert_eq!(site.updates("").until("/conversations"), json!([]));
    assert_contains(site.updates("session=1-2").until("/error").as_str().unwrap(), "1-2");
}
