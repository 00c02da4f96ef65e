//! The agent's services in a host of the test's own, with a scripted model.

use std::sync::{Arc, Mutex};
use tempfile::TempDir;
use tenon_harness::agent::TurnEnd;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_runtime::{Runtime, block_on};

#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

pub struct Host {
    pub tools: Tools,
    pub sessions: Sessions,
    pub agents: Agents,
    pub agent: Agent,
    pub ctx: Context,
    _runtime: Runtime,
    _folder: TempDir,
}

impl Host {
    pub fn replying(replies: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let patch = json!([
            {"id": "session", "config": {"dir": folder.path()}},
            {"id": "llm", "config": {"provider": "replay"}},
            {"id": "llm-replay", "config": {"replies": replies}},
            {"id": "system-prompt", "config": {"identity": ""}},
            {"id": "tools", "config": {"spillBytes": 1000, "maxParallelToolCalls": 2}},
        ]);
        let plugins = [
            tenon_builtins::session::PLUGIN,
            tenon_builtins::tools::PLUGIN,
            tenon_builtins::user_approval::PLUGIN,
            tenon_builtins::system_prompt::PLUGIN,
            tenon_builtins::llm::PLUGIN,
            tenon_builtins::llm_replay::PLUGIN,
            tenon_builtins::agent::PLUGIN,
            tenon_builtins::agent_loop::PLUGIN,
            tenon_builtins::subagent::PLUGIN,
            tenon_builtins::subagent_spawn::PLUGIN,
        ];
        let builder = plugins.into_iter().fold(Runtime::builder(), tenon_runtime::Builder::plugin);
        let runtime = builder.patch("test", &patch.to_string()).start().unwrap();
        let (ctx, sessions) = (runtime.context().clone(), runtime.get::<Sessions>().unwrap());
        let (tools, agents) = (ctx.get().unwrap(), ctx.get().unwrap());
        let agent = sessions.create(None, None).unwrap().agent();
        Self { tools, sessions, agents, agent, ctx, _runtime: runtime, _folder: folder }
    }

    pub fn new() -> Self {
        Self::replying(json!([]))
    }

    pub fn id(&self) -> &str {
        &self.agent.session
    }

    pub fn execute(&self, calls: &[(&str, &str)]) -> Vec<ToolResult> {
        let call = |(id, (name, arguments)): (usize, &(&str, &str))| RequestedCall {
            id: id.to_string(),
            name: (*name).into(),
            arguments: (*arguments).into(),
        };
        block_on(self.tools.execute(calls.iter().enumerate().map(call).collect(), Some(self.agent.clone()), None))
            .unwrap()
    }

    pub fn idle(&self) -> TurnEnd {
        block_on(self.agents.when_idle(self.id())).unwrap().unwrap()
    }

    pub fn turn(&self, prompt: &str) -> TurnEnd {
        self.agents.followup(self.id(), prompt).unwrap();
        self.idle()
    }

    /// The texts that the model sees.
    pub fn history(&self, session: &str) -> Vec<String> {
        let history = self.sessions.history(session, 0, u64::MAX).unwrap();
        history.messages.iter().map(|visible| visible.message.text()).collect()
    }

    pub fn logged(&self, kind: &str) -> Vec<Value> {
        self.sessions
            .read(self.id(), 0, Some(vec![kind.into()]))
            .unwrap()
            .into_iter()
            .map(|record| record.data)
            .collect()
    }
}

/// What has happened, in order.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<String>>>);

impl Trace {
    pub fn note(&self, what: impl Into<String>) {
        self.0.lock().unwrap().push(what.into());
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn wait_for(&self, what: &str) {
        tenon_tests::wait_until(what, || self.all().iter().any(|noted| noted == what));
    }
}
