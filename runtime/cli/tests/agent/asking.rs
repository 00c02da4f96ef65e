//! What the user is asked and shown: questions, approvals and the list of things to do.

use crate::support::*;
use serde_json::json;
use std::io::Write;
use std::process::{Command, Stdio};
use tenon_tests::wait_until;

const READ_ONLY: &str = "- { id: sandbox-policy, config: { mode: read-only } }";
const WRITE: &str =
    r#"{"file_path":"name","content":"Ada","sandbox_permissions":"workspace-write","justification":"j"}"#;

/// A task on a pseudo-terminal, which shows on stdout.
struct Terminal {
    run: Running,
    seen: usize,
}

impl Terminal {
    fn start(sandbox: &Sandbox) -> Option<Self> {
        if !Command::new("script").arg("--version").output().is_ok_and(|output| output.status.success()) {
            tenon_tests::skip("it needs `script` from util-linux");
            return None;
        }
        let mut script = sandbox.program("script");
        script.args(["-qefc", "exec \"$TENON\" --profile headless go", "/dev/null"]).stdin(Stdio::piped());
        let run = Running::of(script.envs([("TENON", TENON), ("SHELL", "/bin/sh"), ("TENON_LOG", "info")]));
        Some(Self { run, seen: 0 })
    }

    fn expect(&mut self, text: &str) {
        wait_until(text, || self.run.stdout()[self.seen..].contains(text));
        self.seen += self.run.stdout()[self.seen..].find(text).unwrap() + text.len();
    }

    fn answer(&mut self, prompt: &str, line: &str) {
        self.expect(prompt);
        writeln!(self.run.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
}

fn questions() -> String {
    let options = json!([{"label": "Tea", "description": "hot"}, {"label": "Juice"}]);
    let choose = |multiple| json!({"question": "Drink?", "options": options, "multiple": multiple});
    json!({"questions": [choose(false), choose(true), {"question": "Name?\u{1b}[2J"}]}).to_string()
}

#[test]
fn questions_are_answered_on_a_terminal_also_across_a_swap() {
    let sandbox = Sandbox::with(&[]);
    let Some(mut terminal) = Terminal::start(&sandbox) else { return };
    sandbox.model.next().call(&[("ask_user_question", &questions())]);
    terminal.answer("1. Tea: hot\r\n  2. Juice\r\nA number, or your own answer: ", "2");
    sandbox.patch("- { id: tool-ask-user, disabled: true }");
    terminal.expect("tool-ask-user");
    terminal.seen = 0;
    terminal.answer("Numbers, or your own answer: ", "1, 2");
    terminal.answer("Name?\\u{1b}[2J\r\nYour answer: ", "阿达");
    let request = sandbox.model.next().say("ok\u{1b}[2J");
    terminal.expect("ok\\u{1b}[2J");
    assert_eq!(request.last_text(), "Q: Drink?\nA: Juice\n\nQ: Drink?\nA: Tea; Juice\n\nQ: Name?\u{1b}[2J\nA: 阿达");
    assert!(!request.tools().contains(&"ask_user_question".into()));
    terminal.run.succeeds();
}

#[test]
fn approvals_are_given_on_a_terminal_and_never_by_typing_ahead() {
    let sandbox = Sandbox::with(&[]);
    sandbox.patch(READ_ONLY);
    let Some(mut terminal) = Terminal::start(&sandbox) else { return };
    let first = sandbox.model.next();
    terminal.answer("", "yes");
    terminal.expect("yes");
    first.call(&[("write", WRITE); 4]);
    terminal.expect("\"content\": \"Ada\"");
    ["", "what", "y", "a"].into_iter().for_each(|line| terminal.answer("[N]o: ", line));
    let results = sandbox.model.next().say("ok").texts().into_iter().rev().take(4).rev().collect::<Vec<_>>();
    terminal.run.succeeds();
    assert_contains(&results[0], "it was refused");
    assert!(results[1..].iter().all(|result| !result.starts_with("Error")), "{results:?}");
    assert_eq!(std::fs::read_to_string(sandbox.root.join("work/name")).unwrap(), "Ada");
}

#[test]
fn without_a_terminal_nobody_is_asked() {
    let sandbox = Sandbox::with(&[]);
    sandbox.patch(READ_ONLY);
    let run =
        Running::of(sandbox.headless(&["go"]).stdin(std::fs::File::open(sandbox.write("keys", "y\ny\n")).unwrap()));
    sandbox.model.next().call(&[("ask_user_question", &questions()), ("write", WRITE)]);
    sandbox.model.next().say("ok").texts().iter().rev().take(2).for_each(|text| assert_contains(text, "nobody to ask"));
    run.succeeds();
}

#[test]
fn the_list_is_logged_and_its_rule_is_swapped_in_a_turn() {
    let sandbox = Sandbox::with(&[]);
    let run = sandbox.start_verbose(&["go"]);
    let list = json!({"todos": [{"content": "a", "status": "in_progress"}, {"content": "b", "status": "in_progress"}]});
    sandbox.model.next().call(&[("todo_write", &list.to_string())]);
    let request = sandbox.model.next();
    assert_contains(&request.last_text(), "only one item may be `in_progress`");
    run.swap("tool-todo", || sandbox.patch("- { id: tool-todo, config: { allowParallelInProgress: true } }"));
    request.call(&[("todo_write", &list.to_string())]);
    assert_eq!(sandbox.model.next().say("ok").last_text(), "To do: 0 pending, 2 in progress, 0 completed");
    run.succeeds();
    assert_eq!(sandbox.logged("todo/list"), [list]);
    assert_eq!(sandbox.logged("tool/result")[1]["card"]["content"], "[>] a\n[>] b\n");
}
