//! A request's body.

use crate::{Blocks, thinking};
use tenon_adapter::json::{self, quoted};
use tenon_adapter::seal::Digest;
use tenon_adapter::{Protocol, RequestBuilder, Rope, Vendor, generation};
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

    /// The server refuses a message whose thinking has moved or comes last, and accepts one without any.
    fn blocks_with_thinking(&self, message: &Message) -> Option<Vec<String>> {
        let (mut blocks, mut ends_in_thinking) = (Vec::new(), false);
        for block in &message.content {
            if let Block::Reasoning { text, signature: Some(seal) } = block {
                blocks.push(thinking::block(self.digest, blocks.len(), text, seal)?);
                ends_in_thinking = true;
            } else if let Some(block) = self.block(block) {
                blocks.push(block);
                ends_in_thinking = false;
            }
        }
        (!ends_in_thinking).then_some(blocks)
    }
}

fn tool(name: &str, description: &str, schema: &str) -> String {
    format!(r#"{{"name":{name},"description":{description},"input_schema":{schema}}}"#)
}

impl Protocol for Body {
    const VENDOR: Vendor = Vendor {
        provider: "anthropic",
        url: "https://api.anthropic.com",
        url_variable: "ANTHROPIC_BASE_URL",
        path: "/v1/messages",
        key_name: "ANTHROPIC_API_KEY",
        models: &["claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-4-5"],
        context_window: 200_000,
    };
    type Events = Blocks;
    type Dialect = Dialect;

    fn begin(RequestHeader { settings, system, tools }: &RequestHeader, dialect: Dialect) -> Self {
        let is_plain = dialect == Dialect::Plain;
        let max_tokens = settings.max_tokens.unwrap_or(MAX_TOKENS);
        let (thinking, output_config) = if is_plain { (None, None) } else { thinking::options(settings, max_tokens) };
        let options = json::options([
            ("max_tokens", Some(max_tokens.into())),
            ("cache_control", (!is_plain).then(|| json!({"type": "ephemeral"}))),
            ("temperature", settings.temperature.map(Value::from)),
            ("stop_sequences", (!settings.stop.is_empty()).then(|| json!(settings.stop))),
            ("thinking", thinking),
            ("output_config", output_config),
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
        let whole = if self.is_plain { None } else { self.blocks_with_thinking(message) };
        let blocks = whole.unwrap_or_else(|| message.content.iter().filter_map(|block| self.block(block)).collect());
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

    fn context_window(model: &str) -> u64 {
        if generation(model, "claude-") >= Some((4, 6)) { 1_000_000 } else { Self::VENDOR.context_window }
    }
}
