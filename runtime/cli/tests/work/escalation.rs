//! Getting past the sandbox, which only the user can allow.

use crate::rig::*;

fn escalated(command: &str) -> Value {
    json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": "it has to"})
}

#[test]
fn an_approval_widens_one_call() {
    needs_bubblewrap!();
    let rig = Rig::new().with_user();
    let mut turn = rig.turn();
    turn.begin("bash", escalated("echo x >> ../outside"));
    assert_eq!(turn.question(), r#""echo x >> ../outside" asks for danger-full-access: it has to"#);
    assert_contains(&turn.decide("rejected"), "it was refused");
    assert!(!rig.path("../outside").exists());

    for verdict in ["allowed-once", "allowed-for-session"] {
        turn.begin("bash", escalated("echo x >> ../outside"));
        turn.question();
        assert_eq!(turn.decide(verdict), "(no output)");
        assert_contains(&turn.bash("echo x >> ../outside"), "Read-only file system");
    }
    assert_eq!(turn.call("bash", escalated("echo x >> ../outside")), "(no output)");
    let mut elsewhere = escalated("echo x >> ../outside");
    elsewhere["workdir"] = "../home".into();
    turn.begin("bash", elsewhere);
    assert_contains(&turn.question(), r#" in "../home" asks"#);
    turn.decide("rejected");
    turn.begin("bash", escalated("rm ../outside"));
    turn.question();
    turn.decide("rejected");
    assert_eq!(rig.read("../outside"), "x\nx\nx\n");

    let unexplained = json!({"command": "true", "sandbox_permissions": "danger-full-access"});
    assert_contains(&turn.call("bash", unexplained), "needs a `justification`");
    turn.end();
}

#[test]
fn a_wider_mode_keeps_its_own_limits() {
    let rig = Rig::patched("- { id: sandbox-policy, config: { mode: read-only } }").with_user();
    let mut turn = rig.turn();
    for (file, outcome) in [("inside", "Created"), ("../outside", "denies writing")] {
        let wider =
            json!({"file_path": file, "content": "", "sandbox_permissions": "workspace-write", "justification": "x"});
        turn.begin("write", wider);
        assert_contains(&turn.question(), file);
        assert_contains(&turn.decide("allowed-once"), outcome);
    }
    turn.end();
}

#[test]
fn the_question_says_where_a_link_leads() {
    let rig = Rig::new();
    rig.link("notes", rig.root.join(".bashrc"));
    let wider =
        json!({"file_path": "notes", "content": "", "sandbox_permissions": "danger-full-access", "justification": "x"});
    let link = format!(", a link to {:?},", rig.root.join(".bashrc"));
    for (name, value, subject) in [
        ("content", "", format!(r#"("notes"{link} asks"#)),
        ("file_path", "~/work/notes", format!(r#"("~/work/notes"{link} asks"#)),
        ("command", "harmless", format!(r#"("harmless" and "notes"{link} asks"#)),
        ("workdir", "here", format!(r#"("notes"{link} in "here" asks"#)),
    ] {
        let mut arguments = wider.clone();
        arguments[name] = value.into();
        rig.tool("write", arguments).fails(1, &subject);
    }
    let mut elsewhere = escalated("true");
    elsewhere["workdir"] = "notes".into();
    rig.tool("bash", elsewhere).fails(1, &format!(r#"("true" in "notes"{link} asks"#));
}

#[test]
fn the_command_sets_the_mode_of_its_conversation_only() {
    let rig = Rig::new();
    let say = |words: &[&str]| Running::of(rig.command(TENON).args(["--profile", "headless"]).args(words));
    assert_eq!(say(&["/sandbox read-only"]).succeeds(), "The sandbox's mode is read-only.\n");
    say(&["--resume", "last", "/sandbox open"]).fails(1, "`workspace-write`");
    assert_eq!(say(&["--resume", "last", "/sandbox"]).succeeds(), "The sandbox's mode is read-only.\n");
    let mut resumed = rig.turn_with(|command| _ = command.args(["--resume", "last"]));
    assert_contains(&resumed.write("file", ""), "the sandbox (read-only) denies");
    resumed.end();
    let mut other = rig.turn();
    assert_eq!(other.write("file", ""), "Created file");
    other.end();
}

#[test]
fn with_nobody_to_ask_nothing_runs_unconfined() {
    for (bubblewrap, cause) in [("no-such-program", "was not found"), ("/bin/false", "does not work here")] {
        let rig = Rig::patched(&format!("- {{ id: shell-local, config: {{ bubblewrap: {bubblewrap} }} }}"));
        assert_contains(&rig.tool("bash", json!({"command": "touch ran"})).fails(1, cause), "nobody to ask");
        rig.tool("bash", escalated("touch ran")).fails(1, "nobody to ask");
        assert!(!rig.path("ran").exists());
    }
}

#[test]
fn a_rule_that_cannot_be_enforced_needs_approval_and_the_others_stay() {
    needs_bubblewrap!();
    let rig = Rig::new().with_user();
    rig.write("../shared/team.yml", "[]");
    rig.link("team.yml", "../shared/team.yml");
    let mut turn = rig.turn_with(|command| _ = command.args(["--patch", "team.yml"]));
    turn.begin("bash", json!({"command": "touch inside ../outside"}));
    assert_contains(&turn.question(), &format!("could replace the link {}", rig.path("team.yml").display()));
    assert!(!rig.path("inside").exists());
    assert_contains(&turn.decide("allowed-once"), "Read-only file system");
    assert!(rig.path("inside").exists());
    turn.end();
}

#[test]
fn what_a_command_could_plant_for_the_host_needs_approval() {
    needs_bubblewrap!();
    let rig = Rig::new();
    rig.write("../home/profiles/other/cordis.patch.yml", "[]");
    rig.sh("mkdir ../home/profiles/other/plugins");
    rig.link("../home/profiles/other/plugins/mine.so", rig.path("target/libmine.so"));
    rig.tool("bash", json!({"command": "true"})).fails(1, "a command could create");
    rig.tool("write", json!({"file_path": "target/libmine.so", "content": ""})).fails(1, "denies writing");
    rig.sh("rm -r ../home/profiles");

    rig.write("mine/Cargo.toml", "");
    let mut turn = rig.turn_with(|command| _ = command.args(["--plugins", "mine"]));
    assert_contains(&turn.bash("true"), "a command could put settings for cargo in");
    assert_contains(&turn.write(".cargo/config.toml", ""), "it steers a build");
    turn.end();
}

#[test]
fn a_subagent_has_its_parents_mode_and_cannot_ask_for_more() {
    let rig = Rig::patched(FULL_ACCESS).with_user();
    let mut turn = rig.turn();
    let session = std::fs::read_dir(rig.home.join("sessions")).unwrap().next().unwrap().unwrap().file_name();
    let set_mode = |session: &str, mode: &str| {
        let arguments = json!({"session": session, "mode": mode}).to_string();
        Running::of(rig.command(TENON).args(["call", "sandbox.set_mode", &arguments])).succeeds()
    };
    set_mode(session.to_str().unwrap(), "read-only");
    turn.call("subagent", json!({"description": "Write", "prompt": "write a file"}));
    assert_contains(&turn.write("file", ""), "the sandbox (read-only) denies");

    let sessions = std::fs::read_dir(rig.home.join("sessions")).unwrap().map(|entry| entry.unwrap().file_name());
    sessions
        .filter(|name| *name != session)
        .for_each(|child| _ = set_mode(child.to_str().unwrap(), "danger-full-access"));
    assert_contains(&turn.write("file", ""), "the sandbox (read-only) denies");
    assert_contains(&turn.call("bash", escalated("touch file")), "a subagent cannot ask");
    turn.request.take().unwrap().say("it was denied");
    assert_contains(&turn.result(), "it was denied");
    turn.end();
}
