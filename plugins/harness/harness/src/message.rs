//! What is said in a conversation, in no provider's format.

use tenon_sdk::prelude::*;

/// Who speaks, as the model sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The user, or a plugin that adds context.
    User,
    /// The model.
    Assistant,
    /// A tool, answering a call.
    Tool,
}

/// A part of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Block {
    /// Prose.
    Text {
        /// The text.
        text: String,
    },
    /// The model's thinking.
    Reasoning {
        /// The text.
        text: String,
        /// What the provider may want back, in a form that only its adapter reads. It may come without text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
    /// A call that the model asks for.
    ToolCall(RequestedCall),
    /// The answer to one.
    ToolResult {
        /// The call's id.
        call_id: String,
        /// What the model reads.
        text: String,
        /// Whether the call failed.
        is_error: bool,
    },
    /// A kind that this build does not know.
    #[serde(other)]
    Unknown,
}

/// A tool call as the model wrote it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestedCall {
    /// Unique within its message only.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Text that should be a JSON object. Empty text means `{}`.
    pub arguments: String,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// Where it came from: `user`, `model`, `tool`, or a name that a plugin chose. The model does not see this.
    pub source: String,
    /// Its parts.
    pub content: Vec<Block>,
}

impl Message {
    /// What the user typed.
    pub fn user(text: impl Into<String>) -> Self {
        Self::context("user", text)
    }

    /// What a plugin tells the model. Front ends fold it.
    pub fn context(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self { role: Role::User, source: source.into(), content: vec![Block::Text { text: text.into() }] }
    }

    /// The model's reply.
    pub fn assistant(content: Vec<Block>) -> Self {
        Self { role: Role::Assistant, source: "model".into(), content }
    }

    /// The answer to a tool call.
    pub fn tool_result(call_id: &str, text: impl Into<String>, is_error: bool) -> Self {
        let result = Block::ToolResult { call_id: call_id.into(), text: text.into(), is_error };
        Self { role: Role::Tool, source: "tool".into(), content: vec![result] }
    }

    /// Whether the user typed it.
    pub fn is_from_user(&self) -> bool {
        self.source == "user"
    }

    /// Its prose or its tool result.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Text { text } | Block::ToolResult { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Its reasoning.
    pub fn reasoning(&self) -> String {
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Reasoning { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// About how many tokens it takes: one for four ASCII characters, and one for each other character.
    pub fn estimated_tokens(&self) -> u64 {
        const FRAME: u64 = 4;
        let estimate = |text: &str| {
            let ascii = if text.is_ascii() { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
            (ascii.div_ceil(4) + text.chars().count() - ascii) as u64
        };
        let blocks = self.content.iter().map(|block| match block {
            Block::Text { text } | Block::Reasoning { text, .. } | Block::ToolResult { text, .. } => estimate(text),
            Block::ToolCall(call) => estimate(&call.name) + estimate(&call.arguments),
            Block::Unknown => 0,
        });
        blocks.map(|tokens| FRAME + tokens).sum()
    }

    /// The calls that it asks for.
    pub fn calls(&self) -> impl Iterator<Item = &RequestedCall> {
        self.content.iter().filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None })
    }
}
