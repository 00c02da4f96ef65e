//! A request's body.

use super::kept::Kept;
use super::{Deltas, Dialect};
use crate::json::{self, quoted};
use crate::seal::Digest;
use crate::{Rope, generation};
use std::collections::BTreeMap;
use tenon_harness::llm::{ModelSettings, RequestHeader};
use tenon_harness::message::{Block, RequestedCall, Role};
use tenon_harness::prelude::*;

/// DeepSeek's own limit with thinking. Without, it is an eighth of that unless more is asked for.
const DEEPSEEK_MAX_TOKENS: u64 = 65_536;
/// What Google has set aside for a call that Gemini did not make. It refuses a call with no signature.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Clone)]
pub struct Body {
    text: Rope,
    dialect: Dialect,
    model: Digest,
    /// For Gemini, the tool of each of the last reply's calls, as JSON.
    tool_names: BTreeMap<String, String>,
}

fn content(text: &str) -> String {
    format!(r#""content":{}"#, quoted(text))
}

fn call(call: &RequestedCall, extra_content: Option<Value>) -> String {
    let (id, (name, arguments)) = (quoted(&call.id), json::call(call));
    let (arguments, extra) = (quoted(arguments), json::options([("extra_content", extra_content)]));
    format!(r#"{{"id":{id},"type":"function","function":{{"name":{name},"arguments":{arguments}}}{extra}}}"#)
}

fn max_tokens(settings: &ModelSettings, dialect: Dialect) -> Option<u64> {
    // Other models behind this dialect may have less room than that.
    let is_deepseek = ["deepseek-flash", "deepseek-v4"].iter().any(|name| settings.model.starts_with(name));
    let would_be_cut =
        dialect == Dialect::Deepseek && is_deepseek && settings.reasoning_effort.as_deref() == Some("off");
    settings.max_tokens.or(would_be_cut.then_some(DEEPSEEK_MAX_TOKENS))
}

/// The field that says how hard to think. Where some models refuse to have thinking turned off, `off` asks for little.
fn effort(RequestHeader { settings, tools, .. }: &RequestHeader, dialect: Dialect) -> (&'static str, Option<Value>) {
    let cannot_think_with_tools =
        generation(&settings.model, "gpt-") >= Some((5, 4)) && !settings.model.contains("oss");
    match (dialect, settings.reasoning_effort.as_deref()) {
        (Dialect::Deepseek, Some("off")) => ("thinking", Some(json!({"type": "disabled"}))),
        (Dialect::Openrouter, Some("off")) => ("reasoning", Some(json!({"effort": "minimal"}))),
        (Dialect::Openrouter, effort) => ("reasoning", effort.map(|effort| json!({"effort": effort}))),
        (Dialect::Gemini, Some("off")) => ("reasoning_effort", Some("low".into())),
        (Dialect::Gemini, Some("xhigh" | "max")) => ("reasoning_effort", Some("high".into())),
        (Dialect::Openai, None | Some("off")) if cannot_think_with_tools && !tools.is_empty() => {
            ("reasoning_effort", Some("none".into()))
        }
        (_, effort) => ("reasoning_effort", effort.filter(|effort| *effort != "off").map(Value::from)),
    }
}

impl Body {
    pub fn begin(header: &RequestHeader, dialect: Dialect) -> Self {
        let RequestHeader { settings, system, tools } = header;
        let limit = if dialect == Dialect::Openai { "max_completion_tokens" } else { "max_tokens" };
        let caches_on_request = dialect == Dialect::Openrouter && settings.model.contains("anthropic/");
        let options = json::options([
            ("stream_options", Some(json!({"include_usage": true}))),
            (limit, max_tokens(settings, dialect).map(Value::from)),
            ("temperature", settings.temperature.map(Value::from)),
            ("stop", (!settings.stop.is_empty()).then(|| json!(settings.stop))),
            effort(header, dialect),
            ("cache_control", caches_on_request.then(|| json!({"type": "ephemeral"}))),
        ]);
        let (model, tools) = (quoted(&settings.model), json::tools(tools, json::function));
        let mut text = Rope::default();
        text.push(&format!(r#"{{"model":{model},"stream":true{options}{tools},"messages":["#));
        let mut body = Self { text, dialect, model: Digest::of_model(settings), tool_names: BTreeMap::new() };
        if !system.is_empty() {
            body.message("system", &content(system));
        }
        body
    }

    pub fn add(&mut self, message: &Message) {
        match message.role {
            Role::User => self.message("user", &content(&message.text())),
            Role::Assistant => self.reply(message),
            Role::Tool => message.content.iter().for_each(|block| self.result(block)),
        }
    }

    pub fn finish(mut self) -> (Rope, Deltas) {
        self.text.push("]}");
        (self.text, Deltas::from_model(self.model))
    }

    fn message(&mut self, role: &str, fields: &str) {
        self.text.push_item(&format!(r#"{{"role":"{role}",{fields}}}"#));
    }

    fn reply(&mut self, message: &Message) {
        let mut kept = Kept::of(message, self.model);
        if self.dialect == Dialect::Gemini {
            kept.calls.entry(0).or_insert_with(|| json!({"google": {"thought_signature": FOREIGN_SIGNATURE}}));
            self.tool_names = message.calls().map(|call| (call.id.clone(), json::call(call).0)).collect();
        }
        let calls = Vec::from_iter(message.calls().enumerate().map(|(place, it)| call(it, kept.calls.remove(&place))));
        let text = message.text();
        let mut fields = Vec::new();
        // Gemini and Claude refuse a blank text, and DeepSeek a missing one.
        let omits_blanks = matches!(self.dialect, Dialect::Gemini | Dialect::Openrouter);
        if !(omits_blanks && text.trim().is_empty()) {
            fields.push(content(&text));
        } else if calls.is_empty() {
            return;
        }
        if self.dialect == Dialect::Deepseek {
            // DeepSeek wants it also where there was none, and some of its models refuse an empty one.
            let reasoning = message.reasoning();
            fields.push(format!(
                r#""reasoning_content":{}"#,
                quoted(if reasoning.is_empty() { " " } else { &reasoning })
            ));
        }
        if !calls.is_empty() {
            fields.push(format!(r#""tool_calls":[{}]"#, calls.join(",")));
        }
        let details = kept.reasoning_details.map(Value::from);
        let returned = json::options([("reasoning_details", details), ("extra_content", kept.extra_content)]);
        self.message("assistant", &(fields.join(",") + &returned));
    }

    fn result(&mut self, block: &Block) {
        let Block::ToolResult { call_id, text, .. } = block else { return };
        let name = self.tool_names.get(call_id).map(|name| format!(r#","name":{name}"#)).unwrap_or_default();
        self.message("tool", &format!(r#""tool_call_id":{}{name},{}"#, quoted(call_id), content(text)));
    }
}
