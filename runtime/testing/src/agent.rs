//! The agent in a rig: its real plugins, with a scripted model.

use crate::Rig;
use crate::rig::{Row, or_panic};
use crate::script::{self, Reply, Script};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tempfile::TempDir;
use tenon_harness::agent::TurnEnd;
use tenon_harness::llm::RequestHeader;
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Record, ToolAnswered, TurnEnded, UserMessage};

pub struct Stage {
    script: Script,
    session: OnceLock<String>,
    work: PathBuf,
    _folder: TempDir,
}

impl Rig {
    /// Adds the agent's own plugins: tools, approval, skills, the prompt, sessions in a temporary folder, and the loop.
    /// A plugin that provides one of their services takes its place when it is mounted.
    #[track_caller]
    pub fn with_agent(mut self) -> Self {
        self.agent = Some(or_panic(self.start_agent()));
        self
    }

    fn start_agent(&self) -> Result<Stage> {
        let folder = tempfile::tempdir()?;
        let work = folder.path().canonicalize()?.join("work");
        std::fs::create_dir(&work)?;
        for (plugin, config) in [
            (tenon_session::PLUGIN, json!({"dir": folder.path().join("sessions")})),
            (tenon_tools::PLUGIN, Value::Null),
            (tenon_user_approval::PLUGIN, Value::Null),
            (tenon_system_prompt::PLUGIN, Value::Null),
            (tenon_skill::PLUGIN, Value::Null),
            (tenon_tool_skill::PLUGIN, Value::Null),
            (tenon_llm::PLUGIN, json!({"provider": script::PROVIDER})),
            (tenon_agent_loop::PLUGIN, Value::Null),
            (tenon_agent::PLUGIN, Value::Null),
        ] {
            self.put(Row { plugin, is_built_in: true }, config)?;
        }
        let script = Script::default();
        self.get::<Llm>().register(script::PROVIDER, script::adapter(script.clone()))?;
        Ok(Stage { script, session: OnceLock::new(), work, _folder: folder })
    }

    #[track_caller]
    fn stage(&self) -> &Stage {
        self.agent.as_ref().expect("this needs the agent: `Rig::new().with_agent()`")
    }

    /// Gives a mounted plugin another config, such as `llm` another `provider`.
    #[track_caller]
    pub fn configure(&self, name: &str, config: impl Serialize) {
        let row = self.rows.lock().get(name).copied().with_context(|| format!("`{name}` is not mounted"));
        or_panic(row.and_then(|row| self.put(row, config)));
    }

    /// Runs a tool through the whole pipeline, outside any conversation.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> ToolResult {
        self.stage();
        or_panic(self.block_on(self.get::<Tools>().call(name, &arguments.to_string())))
    }

    /// Runs the next turn of the rig's conversation, in which the model gives `replies`, and all of them.
    ///
    /// The result is the turn as text, the same in every run, to compare or to keep as a snapshot. Of context that a
    /// plugin adds it shows the source. A turn that does not complete has a last line that says why.
    ///
    /// ```
    /// # use tenon_harness::prelude::*;
    /// # use tenon_testing::{Rig, call, say};
    /// # #[derive(Deserialize, JsonSchema)]
    /// # struct Greet { name: String }
    /// # #[tenon_sdk::plugin(name = "greet-tool")]
    /// # fn apply(tools: Tools) -> Result<()> {
    /// #     tools.register(Tool::new("greet", async |args: Greet| Ok(format!("Hello, {}!", args.name))))
    /// # }
    /// let rig = Rig::new().with_agent();
    /// rig.mount(PLUGIN);
    /// let turn = rig.turn("Greet Ada", [call("greet", json!({"name": "Ada"})), say("Done.")]);
    /// assert_eq!(turn, r#"user: Greet Ada
    /// call: greet {"name":"Ada"}
    /// result: Hello, Ada!
    /// model: Done.
    /// "#);
    /// ```
    #[track_caller]
    pub fn turn(&self, prompt: &str, replies: impl IntoIterator<Item = Reply>) -> String {
        let (Stage { script, work, .. }, session) = (self.stage(), self.session());
        *script.lock() = replies.into_iter().collect();
        let (sessions, agents) = (self.get::<Sessions>(), self.get::<Agents>());
        let from = or_panic(sessions.sync(session));
        or_panic(agents.followup(session, prompt));
        or_panic(self.block_on(agents.when_idle(session)));
        let text = or_panic(sessions.read(session, from, None).and_then(|records| transcript(&records)));
        let unused = script.lock();
        assert!(unused.is_empty(), "the turn ended before the model had given {unused:?}:\n{text}");
        text.replace(&*work.to_string_lossy(), "{{cwd}}")
    }

    /// The id of the rig's conversation, for [`Sessions`].
    #[track_caller]
    pub fn session(&self) -> &str {
        let Stage { session, work, .. } = self.stage();
        session.get_or_init(|| or_panic(self.get::<Sessions>().create(Some(work.clone()), None)).id)
    }

    /// The temporary folder that the conversation works in.
    #[track_caller]
    pub fn folder(&self) -> &Path {
        &self.stage().work
    }

    /// The system prompt, tools and settings that the model was last sent.
    #[track_caller]
    pub fn last_request(&self) -> RequestHeader {
        or_panic(self.get::<Sessions>().last(self.session())).expect("no turn has made a request yet")
    }
}

fn transcript(records: &[Record]) -> Result<String> {
    let mut text = String::new();
    let mut line = |label: &str, body: &str| writeln!(text, "{label}: {}", body.trim_end().replace('\n', "\n  "));
    for record in records {
        if let Some(UserMessage { message }) = record.parse()? {
            if message.is_from_user() { line("user", &message.text()) } else { line("context", &message.source) }?;
        } else if let Some(AssistantMessage { message, .. }) = record.parse()? {
            if !message.text().is_empty() {
                line("model", &message.text())?;
            }
            message.calls().try_for_each(|call| line("call", &format!("{} {}", call.name, call.arguments)))?;
        } else if let Some(ToolAnswered { text, error, parent: None, .. }) = record.parse()? {
            line(error.as_deref().unwrap_or("result"), &text)?;
        } else if let Some(TurnEnded { end, .. }) = record.parse()?
            && end != TurnEnd::Completed
        {
            line("end", &serde_json::to_string(&end)?)?;
        }
    }
    Ok(text)
}
