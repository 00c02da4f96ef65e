//! The chat's API, with no browser.

use crate::server::event;
use crate::site::{Site, command};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;
use tenon_tests::{Cargo, checkout, wait_until};

const NO_TITLE_REQUEST: &str = "- { id: session-title, disabled: true }";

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
    let session = site.act("send", json!({"text": format!("\n{}\nmore", "天".repeat(70))}));
    let mut updates = site.updates("");
    assert_eq!(updates.until("/conversations/0/title"), "天".repeat(60) + "…");
    sandbox.model.next().say("an answer");
    let request = sandbox.model.next().say("\n“Skies”\nHope that helps!");
    assert!(request.tools().is_empty() && request.last_text().ends_with("more"));
    updates.find(|update| update["changed"][&session]["title"] == "Skies");
    assert_eq!(sandbox.logged("session/title"), [json!({"title": "Skies"})]);
}

#[test]
fn an_interrupt_closes_the_running_turn() {
    let sandbox = Sandbox::with(&["fixture-easel"]);
    let mut site = Site::start(&sandbox);
    site.act("send", json!({"text": "paint"}));
    sandbox.model.next().call(&[("paint", r#"{"subject":"wall"}"#)]);
    let mut updates = site.updates("");
    updates.until("/prompts/0");
    site.host.signal("INT");
    site.host.exits(130);
    assert_eq!(sandbox.logged("turn/end"), [json!({"turn": 1, "reason": "aborted", "cause": "user"})]);
}

#[test]
fn the_documented_command_replays_a_turn() {
    let (sandbox, docs) = (Sandbox::with(&["weather"]), fs::read_to_string(checkout().join("docs/web.md")).unwrap());
    let words = docs.lines().find_map(|line| line.strip_prefix("tenon web ")).unwrap().split(' ');
    let mut command = command(&sandbox, &Vec::from_iter(words.chain(["--port", "0", "--no-open"])));
    // The row names a crate, and cargo needs the user's own folders.
    command.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    let site = Site::of(command.current_dir(checkout()).env_remove("DEEPSEEK_API_KEY"));
    let session = site.act("send", json!({"text": "北京今天天气怎么样"}));
    let mut all = site.updates(&format!("session={session}")).flat_map(|update| records(&update));
    assert_eq!(all.find(|record| record["type"] == "turn/end").unwrap()["data"]["reason"], "completed");
    assert_eq!(sandbox.logged("tool/result")[1]["meta"]["city"], "北京");
    assert_eq!(site.get("/plugins/weather/client.js").send().unwrap().status(), 200);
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
        ("rename", &json!({"session": "1", "title": "天".repeat(201)}).to_string(), "1 to 200 characters"),
        ("shout", "{}", "unknown variant `shout`"),
    ] {
        let refusal = site.post(&format!("/api/chat/{action}"), body);
        assert_eq!(refusal.status(), 400);
        assert_contains(&refusal.text().unwrap(), cause);
    }
    assert_eq!(site.updates("").until("/conversations"), json!([]));
    assert_contains(site.updates("session=1-2").until("/error").as_str().unwrap(), "1-2");
}

#[test]
fn the_list_is_sent_once_and_subagents_stay_out_of_its_changes() {
    let sandbox = Sandbox::with(&[]);
    sandbox.patch(NO_TITLE_REQUEST);
    let site = Site::start(&sandbox);
    let mut updates = site.updates("");
    assert_eq!(updates.until("/conversations"), json!([]));
    let session = site.act("send", json!({"text": "go"}));
    sandbox.model.next().call(&[("subagent", r#"{"description":"d","prompt":"p"}"#)]);
    let child = sandbox.model.next();
    let mut until = |is_wanted: &dyn Fn(&Value) -> bool| {
        let found = updates.find(|update| {
            let changed = update["changed"].as_object().cloned().unwrap_or_default();
            assert!(update.get("conversations").is_none(), "{update}");
            assert!(changed.iter().all(|(id, line)| *id == session || line.is_null()), "{update}");
            changed.get(&session).is_some_and(is_wanted)
        });
        assert!(found.is_some());
    };
    until(&|line| line["running"] == true);
    child.say("done");
    sandbox.model.next().say("ok");
    until(&|line| line["running"] == false);
    site.act("delete", json!({"session": session}));
    until(&Value::is_null);
}

#[test]
fn a_prompt_waits_for_a_compaction_and_a_deletion_stops_one() {
    let sandbox = Sandbox::with(&[]);
    sandbox.patch(NO_TITLE_REQUEST);
    let site = Site::start(&sandbox);
    let session = site.act("send", json!({"text": "A question. ".repeat(100)}));
    let send = |text| site.act("send", json!({"session": session, "text": text}));
    let rests = |turns| {
        wait_until("the turn", || fs::read_to_string(sandbox.log()).unwrap().matches("turn/end").count() == turns);
        site.updates("")
            .find(|it| it["conversations"][0]["running"] == false || it["changed"][&session]["running"] == false);
    };
    sandbox.model.next().say("An answer.");
    rests(1);
    send("/compact");
    let summary = sandbox.model.next();
    send("next");
    summary.say("The gist.");
    let request = sandbox.model.next().say("ok");
    assert!(request.texts()[1].contains("The gist.") && request.last_text() == "next");

    rests(2);
    send("/compact");
    let _open = sandbox.model.next();
    site.act("delete", json!({"session": session}));
    wait_until("the conversation to go", || sandbox.logs().is_empty());
}
