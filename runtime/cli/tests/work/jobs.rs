//! Commands in the background.

use crate::rig::*;
use tenon_tests::wait_until;

pub const WAITS: &str = "echo early; touch waiting; until [ -e go ]; do sleep 0.01; done; echo late";

pub fn start(turn: &mut Turn, command: &str) -> String {
    turn.call("bash", json!({"command": command, "description": "Work", "run_in_background": true}))
}

pub fn collect(turn: &mut Turn, id: &str) -> String {
    turn.call("job_output", json!({"job_id": id, "wait": true}))
}

#[test]
fn a_job_is_read_in_parts_listed_and_killed() {
    needs_bubblewrap!();
    let rig = Rig::patched("- { id: jobs-local, config: { maxRunning: 2 } }");
    let mut turn = rig.turn();
    assert_eq!(start(&mut turn, WAITS), "Started the background job bash-1.");
    start(&mut turn, LINGERS);
    assert_contains(&start(&mut turn, "touch third"), "no more than 2 jobs");
    let briefly = json!({"job_id": "bash-1", "wait": true, "timeout_ms": 20});
    wait_until("its output", || turn.call("job_output", briefly.clone()) == "early\n[status: running]");
    rig.write("go", "");
    assert_eq!(collect(&mut turn, "bash-1"), "late\n[status: completed, exit code: 0]");

    rig.wait_for_start();
    assert_eq!(turn.call("job_kill", json!({"job_id": "bash-2", "reason": "enough"})), "cancellation-requested");
    rig.wait_for_deaths();
    assert_eq!(turn.call("job_kill", json!({"job_id": "bash-2"})), "already-finished");
    let listed = "bash-1 [completed, exit code: 0] Work\nbash-2 [killed, enough] Work";
    assert_eq!(turn.call("job_list", json!({})), listed);
    assert!(!rig.path("third").exists());
    rig.tool("job_output", json!({"job_id": "bash-1"})).fails(1, "there is no job `bash-1`");

    start(&mut turn, "seq 100000; touch ../outside");
    let long = collect(&mut turn, "bash-3");
    ["bytes left out", "Read-only file system", "exit code: 1; the whole output is in"]
        .iter()
        .for_each(|part| assert_contains(&long, part));
    start(&mut turn, &format!("seq 100000; {LINGERS}"));
    rig.wait_for_start();
    wait_until("the file's name", || turn.call("job_list", json!({})).contains("[running, the whole output is in"));
    turn.end();
    rig.wait_for_deaths();
}

#[test]
fn a_headless_run_names_the_jobs_that_it_stops() {
    let rig = Rig::patched(FULL_ACCESS);
    for code in [0, 130] {
        let mut turn = rig.turn_with(|command| _ = command.env_remove("TENON_LOG"));
        start(&mut turn, "true");
        collect(&mut turn, "bash-1");
        start(&mut turn, "sleep 600");
        match code {
            0 => drop(turn.request.take().unwrap().say("done")),
            _ => turn.run.signal("INT"),
        }
        let said = turn.run.fails(code, r#"the background job bash-2 ("Work") was stopped before it had finished"#);
        assert_eq!(said.matches("was stopped").count(), 1, "{said}");
    }
}

#[test]
fn an_end_wakes_the_idle_owner_three_times_at_most() {
    let rig = Rig::patched(FULL_ACCESS);
    let _host = Running::of(rig.command(TENON).arg("run"));
    let try_call = |method: &str, arguments: Value| {
        let output = rig.command(TENON).args(["call", method, &arguments.to_string()]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).ok()
    };
    let session = tenon_tests::wait_for("the host", || try_call("sessions.create", json!({})))["id"].clone();
    let message = json!({"role": "user", "source": "user", "content": [{"type": "text", "text": "go"}]});
    try_call("agents.send", json!({"session": session, "delivery": "followup", "message": message}));
    for round in 0..4 {
        let job = json!({"command": format!("until [ -e go{round} ]; do sleep 0.01; done"), "run_in_background": true});
        let request = rig.model.next().call(&[("bash", &job.to_string())]);
        assert!(round == 0 || request.last_text().contains(&format!("The background job bash-{round} (until")));
        rig.model.next().say("started");
        try_call("agents.when_idle", json!({"session": session}));
        rig.write(format!("go{round}"), "");
    }
    wait_until("the last notice", || rig.logged("inbox/added").len() == 5);
    let deliveries = Vec::from_iter(rig.logged("inbox/added").iter().map(|added| added["delivery"].clone()));
    assert_eq!(deliveries, ["followup", "steer", "steer", "steer", "inject"]);
}

#[test]
fn a_job_ends_with_its_subagent_and_with_its_provider() {
    let rig = Rig::patched(FULL_ACCESS);
    let mut turn = rig.turn();
    turn.call("subagent", json!({"description": "Serve", "prompt": "start a server"}));
    start(&mut turn, LINGERS);
    rig.wait_for_start();
    turn.request.take().unwrap().say("it runs");
    turn.result();
    rig.wait_for_deaths();

    start(&mut turn, LINGERS);
    rig.wait_for_start();
    rig.patch(&format!("{FULL_ACCESS}\n- {{ id: jobs-local, disabled: true }}\n- {{ id: tool-jobs, disabled: true }}"));
    rig.wait_for_deaths();
    turn.end();
}

#[test]
fn a_job_needs_the_switch_and_a_tool_to_read_it() {
    let rig = Rig::patched(&format!("{FULL_ACCESS}\n- {{ id: tool-jobs, disabled: true }}"));
    let mut turn = rig.turn();
    assert_contains(&start(&mut turn, "touch ran"), "`job_output` is not there");
    turn.swap("tool-bash", || rig.patch("- { id: tool-bash, config: { enableRunInBackground: false } }"));
    assert_contains(&start(&mut turn, "touch ran"), "is switched off");
    let tools = turn.request.as_ref().unwrap().json()["tools"].clone();
    let bash = tools.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "bash").unwrap();
    assert!(!bash.to_string().contains("run_in_background") && !rig.path("ran").exists());
    turn.end();
}
