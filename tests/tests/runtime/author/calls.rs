//! What a call can carry, and a plugin's config and log.

use crate::support::*;
use fixture_puppet_api::Size;
use serde_json::json;
use tenon_sdk::Callback;
use tenon_sdk::futures_lite::StreamExt;
use tenon_sdk::futures_lite::future::poll_once;

fn with_kit() -> (Rig, Kit) {
    let rig = Rig::new([puppet("a1").provides_kit().does([undo("down")])]);
    let kit = rig.runtime.get().unwrap();
    (rig, kit)
}

#[test]
fn sync_and_async_calls_go_from_library_to_library() {
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").injects(Alpha).provides(Beta)]);
    assert_eq!(rig.ask(Beta, [Who, who(Alpha)]).unwrap(), "b1 a1");
    assert_eq!(rig.ask_async(Beta, [Sleep(1), CallAsync(Alpha, steps![Sleep(1), Who])]).unwrap(), "a1");
    let error = rig.ask_async(Beta, [CallAsync(Alpha, steps![Sleep(1), Fail])]);
    mentions(error.as_ref().unwrap_err(), &["a1 gave up"]);
    assert_eq!(kind_of(error), ErrorKind::Failed);
}

#[test]
fn dropping_a_call_cancels_it_in_every_library_that_it_has_reached() {
    let rig = Rig::new([puppet("a1").provides(Alpha), puppet("b1").injects(Alpha).provides(Beta)]);
    let beta = rig.runtime.get::<fixture_puppet_api::Beta>().unwrap();
    let mut call =
        Box::pin(beta.run_async(steps![NoteDrop(steps![CallAsync(Alpha, steps![NoteDrop(steps![wait("never")])])])]));
    assert!(block_on(poll_once(&mut call)).is_none());
    drop(call);
    assert_eq!(rig.journal(), ["a1 at never", "a1 dropped", "b1 dropped"]);
}

#[test]
fn slices_texts_and_plain_structs_are_lent_and_not_copied() {
    let (_rig, kit) = with_kit();
    let (bytes, text, size) = (vec![7; 1 << 20], String::from("text"), Size { width: 2, height: 3 });
    let here = [bytes.as_ptr().addr(), text.as_ptr().addr(), (&raw const size).addr()];
    assert_eq!(kit.addresses(&bytes, &text, &size).unwrap(), here);
    assert_eq!(kit.area(&[size, Size { width: 4, height: 5 }]).unwrap(), 26);
}

#[test]
fn a_stream_makes_its_items_as_they_are_read_and_ends_at_an_error() {
    let (rig, kit) = with_kit();
    let mut items = kit.stream(steps![Who, note("second"), Sleep(1), Fail, Who]).unwrap();
    assert_eq!(block_on(items.next()).unwrap().unwrap(), "a1");
    assert!(rig.journal().is_empty());
    let rest: Vec<_> = block_on(items.map(|item| item.map_err(|error| error.to_string())).collect());
    assert_eq!(rest, [Ok(String::new()), Ok(String::new()), Err("a1 gave up".into())]);
    rig.saw(&["a1 second"]);
}

#[test]
fn dropping_a_stream_cancels_it() {
    let (rig, kit) = with_kit();
    let mut items = kit.stream(steps![NoteDrop(steps![wait("never")])]).unwrap();
    assert!(block_on(poll_once(items.next())).is_none());
    drop(items);
    assert_eq!(rig.journal(), ["a1 at never", "a1 dropped"]);
}

#[test]
fn callbacks_go_both_ways_and_fail_once_their_plugin_is_disposed() {
    let (rig, kit) = with_kit();
    assert_eq!(kit.twice(Callback::new(|number| Ok(number * 3)), 2).unwrap(), 18);
    let callback = kit.callback(steps![Who]).unwrap();
    assert_eq!(callback.call(()).unwrap(), "a1");
    rig.remove("a");
    wait_until("a to be disposed", || rig.states().is_empty());
    assert_eq!(kind_of(callback.call(())), ErrorKind::Disposed);
}

#[test]
fn every_method_can_be_called_with_json_by_name() {
    let (rig, _) = with_kit();
    let mut items = Vec::new();
    let mut call = |method, args: serde_json::Value| {
        let on_item = |item| {
            items.push(item);
            true
        };
        block_on(rig.runtime.call_json("kit", method, &args.to_string(), on_item))
    };
    assert_eq!(call("area", json!({"sizes": [{"width": 2, "height": 3}]})).unwrap().unwrap(), "6");
    assert_eq!(call("stream", json!({"steps": ["Who", "Word"]})).unwrap(), None);
    mentions(call("aera", json!({})).unwrap_err(), &["did you mean `area`"]);
    mentions(call("area", json!({"sises": []})).unwrap_err(), &["did you mean `sizes`"]);
    assert_eq!(items, ["\"a1\"", "\"plain\""]);
}

#[test]
fn a_new_config_is_a_swap_and_a_bad_one_does_not_touch_the_plugin() {
    let rig = Rig::new([]);
    let library = rig.load(puppet("a1").provides(Alpha).noting());
    let configure = |config| rig.runtime.mount(Mount::library("a", &library).config(config)).map_err(Box::new);
    configure(json!({"word": "one"})).unwrap();
    for (config, cause) in [
        (json!({"wrod": "x"}), "unknown key `wrod`; did you mean `word`?"),
        (json!({"word": 5}), "`word`: invalid type"),
    ] {
        let problem = configure(config).unwrap_err();
        assert_eq!((problem.stage, problem.plugin.as_deref()), (Stage::Config, Some("a")));
        mentions(&problem.cause, &[cause]);
    }
    rig.saw(&["a1 up"]);
    assert_eq!(rig.ask(Alpha, [Word]).unwrap(), "one");
    assert_eq!(configure(json!({"word": "two"})).unwrap().swapped, ["a"]);
    assert_eq!(rig.ask(Alpha, [Word]).unwrap(), "two");
}

#[test]
fn logs_carry_the_plugins_name_and_pass_the_hosts_filter() {
    let log = || Log("a line from a library".into());
    let rig = Rig::new([puppet("talker1").does([log(), Spawn(steps![log(), note("logged")])])]);
    rig.await_note("talker1 logged");
    let lines = logged("a line from a library");
    assert_eq!(lines.len(), 2, "{lines:?}");
    lines.iter().for_each(|line| mentions(line, &["INFO talker: a line from a library loud=true"]));
}
