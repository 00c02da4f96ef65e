//! A request's body.

use crate::{Output, items};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use tenon_adapter::json::{self, identifier, quoted};
use tenon_adapter::seal::Digest;
use tenon_adapter::{Protocol, Rope, Vendor, generation};
use tenon_harness::llm::{Failure, ModelSettings, RequestHeader};
use tenon_harness::message::{Block, Role};
use tenon_harness::prelude::*;

/// The server refuses a lower limit.
const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_CALL_ID: usize = 64;

/// Servers refuse a whole request over one field that they do not offer.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// Reasoning is asked for in encrypted form, and as a summary to read.
    #[default]
    Openai,
    /// No summary is asked for. OpenAI gives it only to verified organisations.
    NoSummary,
    /// Neither is asked for.
    Plain,
}

#[derive(Clone)]
pub struct Body {
    text: Rope,
    model: Digest,
    /// The ids of all calls so far. It is shared, since a body is cloned at each step.
    used_ids: Arc<HashSet<String>>,
    /// The id that was sent for each of the last reply's calls.
    sent_ids: BTreeMap<String, String>,
}

impl Body {
    /// The server pairs calls with results by their ids, which other providers repeat.
    fn unique_id(&mut self, id: &str) -> String {
        let used = Arc::make_mut(&mut self.used_ids);
        let mut unique = identifier(id, MAX_CALL_ID);
        while !used.insert(unique.clone()) {
            unique = format!("call_{:x}_{}", Digest::default().with(&unique).0, used.len());
        }
        self.sent_ids.insert(id.into(), unique.clone());
        unique
    }
}

fn tool(name: &str, description: &str, schema: &str) -> String {
    // By default the server makes a schema strict, which has the model fill in every optional argument.
    format!(r#"{{"type":"function","name":{name},"description":{description},"parameters":{schema},"strict":false}}"#)
}

/// Whether the model reasons at all. The others refuse to be asked about it.
fn reasons(model: &str) -> bool {
    !["gpt-3", "gpt-4", "chat-latest"].iter().any(|name| model.contains(name))
}

fn least_effort(model: &str) -> Option<&'static str> {
    let can_stop = generation(model, "gpt-").is_some_and(|generation| ((5, 1)..(6, 0)).contains(&generation));
    if model.contains("-pro") {
        None
    } else if can_stop && !model.contains("codex") {
        Some("none")
    } else {
        Some("low")
    }
}

fn reasoning(settings: &ModelSettings, dialect: Dialect) -> Option<Value> {
    let mut fields = serde_json::Map::new();
    let effort = match settings.reasoning_effort.as_deref() {
        Some("off") => least_effort(&settings.model),
        effort => effort,
    };
    if let Some(effort) = effort {
        fields.insert("effort".into(), effort.into());
    }
    if dialect == Dialect::Openai && effort != Some("none") {
        fields.insert("summary".into(), "auto".into());
    }
    (reasons(&settings.model) && !fields.is_empty()).then_some(fields.into())
}

impl Protocol for Body {
    const VENDOR: Vendor = Vendor {
        provider: "openai",
        url: "https://api.openai.com/v1",
        url_variable: "OPENAI_BASE_URL",
        path: "/responses",
        key_name: "OPENAI_API_KEY",
        models: &["gpt-6-sol", "gpt-6-luna", "gpt-5.6-sol"],
        context_window: 128_000,
    };
    type Events = Output;
    type Dialect = Dialect;

    fn begin(RequestHeader { settings, system, tools }: &RequestHeader, dialect: Dialect) -> Self {
        let keeps_reasoning = dialect != Dialect::Plain && reasons(&settings.model);
        let options = json::options([
            ("include", keeps_reasoning.then(|| json!(["reasoning.encrypted_content"]))),
            ("reasoning", reasoning(settings, dialect)),
            ("max_output_tokens", settings.max_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS).into())),
            ("temperature", settings.temperature.map(Value::from)),
            ("instructions", (!system.is_empty()).then(|| system.as_str().into())),
        ]);
        let (model, tools) = (quoted(&settings.model), json::tools(tools, tool));
        let mut text = Rope::default();
        text.push(&format!(r#"{{"model":{model},"stream":true,"store":false{options}{tools},"input":["#));
        Self { text, model: Digest::of_model(settings), used_ids: Arc::default(), sent_ids: BTreeMap::new() }
    }

    fn add(&mut self, message: &Message) {
        match message.role {
            Role::User => {
                let item = json!({"type": "message", "role": "user", "content": message.text()});
                self.text.push_item(&item.to_string());
            }
            Role::Assistant => {
                self.sent_ids.clear();
                for mut item in items::of_reply(self.model, message) {
                    if let Some(id) = item["call_id"].as_str() {
                        item["call_id"] = self.unique_id(id).into();
                    }
                    self.text.push_item(&item.to_string());
                }
            }
            Role::Tool => {
                for block in &message.content {
                    let Block::ToolResult { call_id, text, .. } = block else { continue };
                    let id = self.sent_ids.get(call_id).unwrap_or(call_id);
                    let item = json!({"type": "function_call_output", "call_id": id, "output": text});
                    self.text.push_item(&item.to_string());
                }
            }
        }
    }

    fn finish(mut self) -> (Rope, Output) {
        self.text.push("]}");
        (self.text, Output::from_model(self.model))
    }

    /// The limit of the input, which is less than the advertised window.
    fn context_window(model: &str) -> u64 {
        let is_small = model.contains("-mini") || model.contains("-nano");
        match generation(model, "gpt-").filter(|_| reasons(model) && !model.contains("oss")) {
            Some(generation) if generation >= (5, 4) && !is_small => 922_000,
            Some(_) => 272_000,
            None => Self::VENDOR.context_window,
        }
    }

    fn dialect_after(refusal: &Failure, dialect: Dialect) -> Option<Dialect> {
        let is_about_summaries = refusal.status == Some(400) && refusal.message.contains("summar");
        (dialect == Dialect::Openai && is_about_summaries).then_some(Dialect::NoSummary)
    }
}
