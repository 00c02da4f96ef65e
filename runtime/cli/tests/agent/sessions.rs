//! The store.

use crate::host::{Host, Trace};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use tenon_harness::llm::{HistoryRef, Request};
use tenon_harness::prelude::*;
use tenon_harness::record::{Draft, Logged, Title, TurnStarted, UserMessage};
use tenon_harness::session::Appended;
use tenon_harness::transcript::Transcripts;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Custom(u32);

impl Logged for Custom {
    const TYPE: &'static str = "test/custom";
}

#[test]
fn conversations_are_listed_forked_and_deleted() -> Result<()> {
    let host = Host::replying(json!([{"text": "one"}, {"text": "two"}]));
    let (sessions, id) = (&host.sessions, host.id());
    host.turn("first");
    let between = sessions.log(id, &Title { title: "标题".into() })?;
    host.turn("second");
    let _hold = sessions.hold(id)?;
    let inside = sessions.log(id, &TurnStarted { turn: 3 })?;
    assert!(sessions.fork(id, Some(inside), None).is_err() && sessions.fork(id, Some(inside + 1), None).is_err());

    // This one ends with the prompt `second` in the inbox, which is not the fork's to run.
    let (early, late) = (sessions.fork(id, Some(between + 1), None)?, sessions.fork(id, None, None)?);
    host.agents.followup(&early.id, "other")?;
    tenon_runtime::block_on(host.agents.when_idle(&early.id))?;
    assert_eq!(host.history(&early.id), ["first", "one", "other", "two"]);
    assert_eq!(host.history(&late.id), ["first", "one", "second", "two"]);
    sessions.delete(&early.id)?;
    let titles = Vec::from_iter(sessions.list()?.into_iter().filter_map(|summary| summary.title));
    assert_eq!(titles, ["标题", "标题"]);
    assert!(sessions.read(&early.id, 0, None).is_err());
    Ok(())
}

#[test]
fn plugins_add_types_and_listeners_may_append() -> Result<()> {
    let (host, trace) = (Host::replying(json!([{"text": "ok"}])), Trace::default());
    let (sessions, seen) = (host.sessions.clone(), trace.clone());
    host.ctx.on(move |Appended { session, record }| {
        if record.parse()? == Some(Custom(1)) {
            sessions.log(&session, &Custom(2))?;
        }
        seen.note(record.seq.to_string());
        Ok(())
    })?;
    host.sessions.log(host.id(), &Custom(1))?;
    assert_eq!((trace.all(), host.sessions.last(host.id())?), (vec!["0".into(), "1".into()], Some(Custom(2))));
    let broken = Draft { kind: UserMessage::TYPE.into(), data: json!(7), replaces: None };
    assert!(host.sessions.append(host.id(), vec![Draft::of(&Custom(3))?, broken]).is_err());
    assert_eq!(host.logged(Custom::TYPE), [1, 2]);
    host.turn("go");
    assert_eq!(host.history(host.id()), ["go", "ok"]);
    Ok(())
}

#[test]
fn a_replacement_hides_messages_from_adapters_and_deletes_none() -> Result<()> {
    let host = Host::new();
    let (sessions, id, transcripts) = (&host.sessions, host.id(), Transcripts::<String>::new(host.sessions.clone()));
    let say = |text: &str, replaces| {
        let until = sessions
            .append(id, vec![Draft { replaces, ..Draft::of(&UserMessage { message: Message::user(text) })? }])?;
        let request = Request { history: Some(HistoryRef { agent: host.agent.clone(), until }), ..Request::default() };
        transcripts.fold(&request, |all, message| *all += &message.text())
    };
    assert_eq!([say("a", None)?, say("b", None)?, say("c", None)?], ["a", "ab", "abc"]);
    assert_eq!([say("S", Some([0, 1]))?, say("d", None)?], ["Sc", "Scd"]);
    assert!(say("T", Some([0, 2])).is_err());
    assert_eq!(host.logged(UserMessage::TYPE).len(), 5);
    Ok(())
}

#[test]
fn a_child_that_is_in_use_goes_once_it_is_let_go_of() -> Result<()> {
    let host = Host::new();
    let (sessions, outside) = (&host.sessions, tempfile::tempdir()?);
    let child = sessions.create(None, Some(host.id().into()))?.id;
    let (hold, folder) = (sessions.hold(&child)?, sessions.describe(&child)?.folder);
    sessions.log(&child, &TurnStarted { turn: 1 })?;
    fs::create_dir_all(folder.join("tmp/cache/module"))?;
    std::os::unix::fs::symlink(outside.path(), folder.join("tmp/link"))?;
    for folder in [&folder.join("tmp/cache"), outside.path()] {
        fs::set_permissions(folder, PermissionsExt::from_mode(0o555))?;
    }
    sessions.delete(host.id())?;
    sessions.log(&child, &Custom(1))?;
    drop(hold);
    tenon_tests::wait_until("the child to go", || !folder.exists());
    assert!(sessions.list()?.is_empty() && outside.path().metadata()?.permissions().readonly());
    Ok(())
}

#[test]
fn a_conversation_that_is_about_to_go_takes_no_prompt() -> Result<()> {
    let host = Host::new();
    let _hold = host.sessions.hold(host.id())?;
    host.sessions.delete(host.id())?;
    assert!(format!("{:#}", host.agents.followup(host.id(), "go").unwrap_err()).contains("was deleted"));
    assert!(host.sessions.log(host.id(), &TurnStarted { turn: 1 }).is_err());
    Ok(())
}

#[test]
fn a_link_that_appears_during_a_deletion_is_not_followed() -> Result<()> {
    let (host, outside) = (Host::new(), tempfile::tempdir()?);
    let temp = host.sessions.describe(host.id())?.folder.join("tmp");
    let folders = Vec::from_iter((0..2000).map(|number| temp.join(number.to_string())));
    folders.iter().try_for_each(fs::create_dir_all)?;
    [&temp, outside.path()].iter().try_for_each(|it| fs::set_permissions(it, PermissionsExt::from_mode(0o555)))?;
    std::thread::scope(|scope| {
        // It may fail, since the folder is being changed.
        let deletion = scope.spawn(|| drop(host.sessions.delete(host.id())));
        while !deletion.is_finished() && temp.metadata().is_ok_and(|found| found.permissions().readonly()) {
            std::thread::yield_now();
        }
        for folder in &folders {
            let _ = fs::remove_dir(folder).and_then(|()| std::os::unix::fs::symlink(outside.path(), folder));
        }
    });
    assert!(outside.path().metadata()?.permissions().readonly());
    Ok(())
}

#[test]
fn a_long_log_is_read_in_pages_also_as_a_fork() -> Result<()> {
    let host = Host::new();
    let (sessions, id) = (&host.sessions, host.id());
    for mebibytes in [0, 5, 3, 3, 0] {
        sessions.log(id, &UserMessage { message: Message::user("x".repeat(mebibytes << 20)) })?;
    }
    for session in [id, &sessions.fork(id, None, None)?.id] {
        let page = |from| {
            sessions.page(session, from).map(|page| (Vec::from_iter(page.records.iter().map(|it| it.seq)), page.more))
        };
        assert_eq!(
            [page(0)?, page(2)?, page(4)?, page(9)?],
            [(vec![0, 1], true), (vec![2, 3], true), (vec![4], false), (vec![], false)]
        );
    }
    Ok(())
}

#[test]
fn a_record_that_could_not_be_read_again_is_refused() -> Result<()> {
    let host = Host::new();
    let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
    let append = |depth| {
        host.sessions.append(host.id(), vec![Draft { kind: "deep".into(), data: nested(depth), replaces: None }])
    };
    append(120)?;
    assert!(format!("{:#}", append(121).unwrap_err()).contains("may nest 120 levels at most"));
    assert_eq!(host.logged("deep"), [nested(120)]);
    Ok(())
}
