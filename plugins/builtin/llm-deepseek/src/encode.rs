//! A request's body.

use crate::Deltas;
use tenon_adapter::json::{self, quoted};
use tenon_adapter::{Protocol, RequestBuilder, Rope, Vendor};
use tenon_harness::llm::RequestHeader;
use tenon_harness::message::{Block, RequestedCall, Role};
use tenon_harness::prelude::*;

/// Strict servers refuse a whole request over one field that they do not know.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// Reasoning is sent back, and `thinking` turns it off.
    #[default]
    Deepseek,
    /// Neither is sent, and the limit is `max_completion_tokens`.
    Openai,
    /// Neither is sent.
    Plain,
}

#[derive(Clone)]
pub struct Body {
    text: Rope,
    has_messages: bool,
    dialect: Dialect,
}

impl Body {
    fn message(&mut self, role: &str, fields: &str) {
        let comma = if std::mem::replace(&mut self.has_messages, true) { "," } else { "" };
        self.text.push(&format!(r#"{comma}{{"role":"{role}",{fields}}}"#));
    }
}

fn content(text: &str) -> String {
    format!(r#""content":{}"#, quoted(text))
}

fn call(call: &RequestedCall) -> String {
    let (id, (name, arguments)) = (quoted(&call.id), json::call(call));
    format!(r#"{{"id":{id},"type":"function","function":{{"name":{name},"arguments":{}}}}}"#, quoted(arguments))
}

fn tool(name: &str, description: &str, schema: &str) -> String {
    format!(r#"{{"type":"function","function":{{"name":{name},"description":{description},"parameters":{schema}}}}}"#)
}

impl Protocol for Body {
    const VENDOR: Vendor = Vendor {
        provider: "deepseek",
        url: "https://api.deepseek.com",
        url_variable: "DEEPSEEK_BASE_URL",
        path: "/chat/completions",
        key_name: "DEEPSEEK_API_KEY",
        models: &["deepseek-flash", "deepseek-v4-pro"],
        context_window: 1_000_000,
    };
    type Events = Deltas;
    type Dialect = Dialect;

    fn begin(RequestHeader { settings, system, tools }: &RequestHeader, dialect: Dialect) -> Self {
        let effort = settings.reasoning_effort.as_deref();
        let limit = if dialect == Dialect::Openai { "max_completion_tokens" } else { "max_tokens" };
        let options = json::options([
            ("stream_options", Some(json!({"include_usage": true}))),
            (limit, settings.max_tokens.map(Value::from)),
            ("temperature", settings.temperature.map(Value::from)),
            ("stop", (!settings.stop.is_empty()).then(|| json!(settings.stop))),
            ("thinking", (effort == Some("off") && dialect == Dialect::Deepseek).then(|| json!({"type": "disabled"}))),
            ("reasoning_effort", effort.filter(|effort| *effort != "off").map(Value::from)),
        ]);
        let (model, tools) = (quoted(&settings.model), json::tools(tools, tool));
        let mut body = Self { text: Rope::default(), has_messages: false, dialect };
        body.text.push(&format!(r#"{{"model":{model},"stream":true{options}{tools},"messages":["#));
        if !system.is_empty() {
            body.message("system", &content(system));
        }
        body
    }

    fn add(&mut self, message: &Message) {
        match message.role {
            Role::User => self.message("user", &content(&message.text())),
            Role::Assistant => {
                let mut fields = content(&message.text());
                if self.dialect == Dialect::Deepseek {
                    // DeepSeek wants it even when it is empty.
                    fields += &format!(r#","reasoning_content":{}"#, quoted(&message.reasoning()));
                }
                let calls = Vec::from_iter(message.calls().map(call));
                if !calls.is_empty() {
                    fields += &format!(r#","tool_calls":[{}]"#, calls.join(","));
                }
                self.message("assistant", &fields);
            }
            Role::Tool => {
                for block in &message.content {
                    if let Block::ToolResult { call_id, text, .. } = block {
                        self.message("tool", &format!(r#""tool_call_id":{},{}"#, quoted(call_id), content(text)));
                    }
                }
            }
        }
    }

    fn finish(mut self) -> (Rope, Deltas) {
        self.text.push("]}");
        (self.text, Deltas::default())
    }

    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        key.into_iter().fold(request, RequestBuilder::bearer_auth)
    }
}
