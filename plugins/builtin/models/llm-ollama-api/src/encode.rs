//! A request's body.

use crate::server::AUTO;
use crate::{Lines, host};
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use tenon_adapter::json::{self, quoted};
use tenon_adapter::{Protocol, Rope, Settings, Vendor};
use tenon_harness::llm::{ModelSettings, RequestHeader};
use tenon_harness::message::{Block, RequestedCall, Role};
use tenon_harness::prelude::*;
use tenon_http::Url;

/// The server is silent while it loads a model, reads a prompt or writes a call, which is slow without a GPU.
const IDLE_TIMEOUT_MS: NonZeroU64 = NonZeroU64::new(1_800_000).unwrap();

/// There is only one.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// Ollama's own.
    #[default]
    Ollama,
}

#[derive(Clone)]
pub struct Body {
    text: Rope,
    settings: ModelSettings,
    window: u64,
    /// The tool of each of the last reply's calls, as JSON. Templates show a result with it.
    tool_names: BTreeMap<String, String>,
}

impl Body {
    /// Names the model, and the size of the window to load it with.
    pub fn address(&mut self, model: &str, window: u64) {
        self.settings.model = model.into();
        self.window = window;
    }

    fn message(&mut self, role: &str, content: &str, more: &str) {
        self.text.push_item(&format!(r#"{{"role":"{role}","content":{}{more}}}"#, quoted(content)));
    }
}

fn call(call: &RequestedCall) -> String {
    let (id, (name, arguments)) = (quoted(&call.id), json::call(call));
    format!(r#"{{"id":{id},"function":{{"name":{name},"arguments":{arguments}}}}}"#)
}

impl Protocol for Body {
    const VENDOR: Vendor = Vendor {
        provider: "ollama",
        url: "http://127.0.0.1:11434",
        url_variable: "OLLAMA_HOST",
        path: "/api/chat",
        key_name: "OLLAMA_API_KEY",
        models: &[AUTO],
        context_window: 32_768,
    };
    type Events = Lines;
    type Dialect = Dialect;

    fn begin(RequestHeader { settings, system, tools }: &RequestHeader, _: Dialect) -> Self {
        let (mut text, tools) = (Rope::default(), json::tools(tools, json::function));
        // With these two off, the server refuses a request that does not fit, and the conversation is compacted.
        text.push(&format!(r#"{{"stream":true,"truncate":false,"shift":false{tools},"messages":["#));
        let (settings, window) = (settings.clone(), Self::VENDOR.context_window);
        let mut body = Self { text, settings, window, tool_names: BTreeMap::new() };
        if !system.is_empty() {
            body.message("system", system, "");
        }
        body
    }

    fn add(&mut self, message: &Message) {
        match message.role {
            Role::User => self.message("user", &message.text(), ""),
            Role::Assistant => {
                self.tool_names = message.calls().map(|call| (call.id.clone(), json::call(call).0)).collect();
                let thinking = Some(message.reasoning()).filter(|thinking| !thinking.is_empty());
                let mut more = json::options([("thinking", thinking.map(Value::from))]);
                if !self.tool_names.is_empty() {
                    more += &format!(r#","tool_calls":[{}]"#, Vec::from_iter(message.calls().map(call)).join(","));
                }
                self.message("assistant", &message.text(), &more);
            }
            Role::Tool => {
                for block in &message.content {
                    let Block::ToolResult { call_id, text, .. } = block else { continue };
                    let name = self.tool_names.get(call_id).map_or(r#""""#, String::as_str);
                    let more = format!(r#","tool_call_id":{},"tool_name":{name}"#, quoted(call_id));
                    self.message("tool", text, &more);
                }
            }
        }
    }

    fn finish(mut self) -> (Rope, Lines) {
        let ModelSettings { model, reasoning_effort, temperature, max_tokens, stop, .. } = self.settings;
        let think = reasoning_effort.map(|effort| if effort == "off" { false.into() } else { effort.into() });
        let (model, think) = (quoted(&model), json::options([("think", think)]));
        let options = json::options([
            ("num_predict", max_tokens.map(Value::from)),
            ("temperature", temperature.map(Value::from)),
            ("stop", (!stop.is_empty()).then(|| json!(stop))),
        ]);
        self.text.push(&format!(r#"],"model":{model}{think},"options":{{"num_ctx":{}{options}}}}}"#, self.window));
        (self.text, Lines::default())
    }

    fn configured_url(base_url: Option<&str>) -> Result<Option<Url>> {
        let variable = Self::VENDOR.url_variable;
        let (origin, named) = match base_url {
            Some(named) => ("`baseUrl`", named.into()),
            None => (variable, std::env::var(variable).unwrap_or_default()),
        };
        tenon_http::parse_url(&host::base_url(&named)).map(Some).with_context(|| format!("{origin} is not usable"))
    }

    fn adjust_defaults(settings: &mut Settings<Self>) {
        settings.require_key = false;
        settings.idle_timeout_ms = IDLE_TIMEOUT_MS;
    }
}
