//! A request's body.

use crate::Blocks;
use crate::seal::Digest;
use std::collections::BTreeMap;
use tenon_adapter::json::{self, quoted};
use tenon_adapter::{Protocol, RequestBuilder, Rope, Vendor};
use tenon_harness::llm::RequestHeader;
use tenon_harness::message::{Block, Role};
use tenon_harness::prelude::*;

/// The protocol has no default.
const MAX_TOKENS: u64 = 32_000;

/// Older models and other vendors' servers refuse a whole request over one field that they do not know.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// The cache is turned on, and thinking is asked for and sent back.
    #[default]
    Anthropic,
    /// None of that is sent.
    Plain,
}

#[derive(Clone, Default)]
pub struct Body {
    text: Rope,
    digest: Digest,
    /// The role of the message that is still open. Neighbours of one role are joined.
    open: Option<&'static str>,
    replies: usize,
    is_plain: bool,
}

impl Body {
    fn push(&mut self, text: &str) {
        self.text.push(text);
        self.digest = self.digest.with(text);
    }

    /// The server wants ids of a few kinds of character that are unique in the conversation, as other providers' are not.
    fn call_id(&self, id: &str) -> String {
        let is_own = id.starts_with("toolu_") && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        quoted(&if is_own { id.into() } else { format!("call_{}_{:x}", self.replies, Digest::default().with(id).0) })
    }

    fn block(&self, block: &Block) -> Option<String> {
        match block {
            // The server refuses a blank one.
            Block::Text { text } if text.trim().is_empty() => None,
            Block::Text { text } => Some(format!(r#"{{"type":"text","text":{}}}"#, quoted(text))),
            Block::Reasoning { text, signature: Some(seal) } if !self.is_plain => self.digest.unseal(text, seal),
            Block::ToolCall(call) => {
                let (id, (name, input)) = (self.call_id(&call.id), json::call(call));
                Some(format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#))
            }
            Block::ToolResult { call_id, text, is_error } => {
                let (id, text) = (self.call_id(call_id), quoted(text));
                Some(format!(r#"{{"type":"tool_result","tool_use_id":{id},"content":{text},"is_error":{is_error}}}"#))
            }
            Block::Reasoning { .. } | Block::Unknown => None,
        }
    }
}

/// The server refuses a whole request over `anyOf`, `oneOf` or `allOf` at a schema's root, so their branches'
/// properties take their place. Calls are still validated against the true schema.
fn flattened(schema: &str) -> Option<String> {
    let mut root: serde_json::Map<String, Value> = serde_json::from_str(schema).ok()?;
    let choices = Vec::from_iter(["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| root.remove(key)));
    if choices.is_empty() {
        return None;
    }
    let root = Value::from(root);
    let resolved = |branch: &Value| root.pointer(branch["$ref"].as_str()?.strip_prefix('#')?);
    let branches = choices.iter().filter_map(Value::as_array).flatten().map(|it| resolved(it).unwrap_or(it));
    let mut forms = BTreeMap::<&String, Vec<&Value>>::new();
    for (name, form) in branches.chain([&root]).filter_map(|branch| branch["properties"].as_object()).flatten() {
        let known = forms.entry(name).or_default();
        known.extend((!known.contains(&form)).then_some(form));
    }
    let merged = |forms: Vec<&Value>| if let [only] = forms[..] { only.clone() } else { json!({"anyOf": forms}) };
    let mut flat = root.clone();
    flat["properties"] = forms.into_iter().map(|(name, forms)| (name, merged(forms))).collect();
    flat["type"] = "object".into();
    Some(flat.to_string())
}

fn tool(name: &str, description: &str, schema: &str) -> String {
    let schema = flattened(schema).unwrap_or_else(|| schema.into());
    format!(r#"{{"name":{name},"description":{description},"input_schema":{schema}}}"#)
}

impl Protocol for Body {
    const VENDOR: Vendor = Vendor {
        provider: "anthropic",
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        path: "/v1/messages",
        key_name: "ANTHROPIC_API_KEY",
        models: &["claude-sonnet-5-5", "claude-opus-5-5"],
        context_window: 200_000,
    };
    type Events = Blocks;
    type Dialect = Dialect;

    fn begin(RequestHeader { settings, system, tools }: &RequestHeader, dialect: Dialect) -> Self {
        let is_plain = dialect == Dialect::Plain;
        let effort = settings.reasoning_effort.as_deref().filter(|_| !is_plain);
        let options = json::options([
            ("max_tokens", Some(settings.max_tokens.unwrap_or(MAX_TOKENS).into())),
            ("cache_control", (!is_plain).then(|| json!({"type": "ephemeral"}))),
            ("temperature", settings.temperature.map(Value::from)),
            ("stop_sequences", (!settings.stop.is_empty()).then(|| json!(settings.stop))),
            // Some models refuse to have thinking turned off, so `off` leaves it unasked for and at its least.
            (
                "thinking",
                effort.filter(|it| *it != "off").map(|_| json!({"type": "adaptive", "display": "summarized"})),
            ),
            ("output_config", effort.map(|effort| json!({"effort": if effort == "off" { "low" } else { effort }}))),
        ]);
        let system = json::options([("system", (!system.is_empty()).then(|| system.as_str().into()))]);
        let (model, tools) = (quoted(&settings.model), json::tools(tools, tool));
        let mut body = Self { is_plain, ..Self::default() };
        // Thinking is not bound to these, so they stay out of the digest.
        body.text.push(&format!(r#"{{"stream":true{options}"#));
        body.push(&format!(r#","model":{model}{tools}{system},"messages":["#));
        body
    }

    fn add(&mut self, message: &Message) {
        let role = if message.role == Role::Assistant { "assistant" } else { "user" };
        self.replies += usize::from(message.role == Role::Assistant);
        let blocks = Vec::from_iter(message.content.iter().filter_map(|block| self.block(block)));
        if blocks.is_empty() {
            return;
        }
        let lead = match self.open.replace(role) {
            Some(open) if open == role => ",".into(),
            Some(_) => format!(r#"]}},{{"role":"{role}","content":["#),
            None => format!(r#"{{"role":"{role}","content":["#),
        };
        self.push(&(lead + &blocks.join(",")));
    }

    fn finish(mut self) -> (Rope, Blocks) {
        self.text.push(if self.open.is_some() { "]}]}" } else { "]}" });
        (self.text, Blocks::behind(self.digest))
    }

    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", "2023-06-01");
        key.into_iter().fold(request, |request, key| request.header("x-api-key", key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_at_a_schemas_root_becomes_its_properties() {
        let kind = |name| json!({"const": name});
        let definitions = json!({"b": {"properties": {"kind": kind("b"), "size": {"type": "integer"}}}});
        let schema =
            json!({"$defs": definitions, "oneOf": [{"properties": {"kind": kind("a")}}, {"$ref": "#/$defs/b"}]});
        let flat: Value = serde_json::from_str(&flattened(&schema.to_string()).unwrap()).unwrap();
        let properties = json!({"kind": {"anyOf": [kind("a"), kind("b")]}, "size": {"type": "integer"}});
        assert_eq!(flat, json!({"$defs": definitions, "type": "object", "properties": properties}));
        assert_eq!(flattened(&flat.to_string()), None);
    }
}
