//! The tool `todo_write`: a conversation's list of things to do, kept in its log.

use tenon_harness::prelude::*;
use tenon_harness::record::Logged;

const MAX_ITEMS: usize = 100;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether several items may be in progress at once.
    allow_parallel_in_progress: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct List {
    /// The whole list, which replaces the last.
    todos: Vec<Todo>,
}

impl Logged for List {
    const TYPE: &'static str = "todo/list";
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Todo {
    /// What is to be done, in one line.
    content: String,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[tenon_sdk::plugin(name = "tool-todo")]
fn apply(tools: Tools, sessions: Sessions, Config(settings): Config<Settings>) -> Result<()> {
    let parallel = settings.allow_parallel_in_progress;
    let tool = Tool::with_call("todo_write", async move |list: List, call: Call| {
        sessions.log(&call.agent.as_ref().context("only a conversation has a list")?.session, &list)?;
        Ok(list.summary())
    });
    let rule = if parallel { "Mark each item that is being worked on" } else { "Mark at most one item" };
    let description = format!(
        "Keep the user's view of a task of several steps up to date. {rule} `in_progress`, and each `completed` as soon as it is."
    );
    let tool = tool.description(description).validate(move |list| list.check(parallel));
    tools.register(tool.call_card(List::card).result_card(|list, _| list.card()))
}

impl List {
    fn count(&self, status: Status) -> usize {
        self.todos.iter().filter(|todo| todo.status == status).count()
    }

    fn check(&self, allow_parallel: bool) -> Result<()> {
        ensure!(self.todos.len() <= MAX_ITEMS, "the list may have {MAX_ITEMS} items at most");
        ensure!(self.todos.iter().all(|todo| !todo.content.trim().is_empty()), "an item is empty");
        ensure!(allow_parallel || self.count(Status::InProgress) <= 1, "only one item may be `in_progress`");
        Ok(())
    }

    fn summary(&self) -> String {
        let [pending, begun, done] = [Status::Pending, Status::InProgress, Status::Completed].map(|it| self.count(it));
        format!("To do: {pending} pending, {begun} in progress, {done} completed")
    }

    fn card(&self) -> Card {
        let line = |todo: &Todo| {
            let mark = match todo.status {
                Status::Pending => ' ',
                Status::InProgress => '>',
                Status::Completed => 'x',
            };
            format!("[{mark}] {}\n", todo.content.trim())
        };
        Card::Generic { title: self.summary(), kind: None, content: Some(self.todos.iter().map(line).collect()) }
    }
}
