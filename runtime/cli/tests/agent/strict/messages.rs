//! Anthropic's Messages API.

use super::{Verdict, is_name, list, only_fields, signature, text, tools};
use serde_json::Value;

const FIELDS: &str =
    "model messages stream tools system max_tokens temperature stop_sequences thinking output_config cache_control";

/// Thinking is bound to the prompt, the tools and every block before it.
pub fn bound_signature<'a>(body: &Value, before: impl Iterator<Item = &'a Value>, thinking: &str) -> String {
    let content = |block: &Value| {
        ["type", "text", "thinking", "id", "name", "input", "content"].map(|field| block[field].to_string())
    };
    signature(&(body["system"].to_string(), body["tools"].to_string(), Vec::from_iter(before.map(content)), thinking))
}

pub fn check(body: &Value) -> Verdict {
    only_fields(body, FIELDS)?;
    options(body)?;
    tools(list(&body["tools"]).iter(), "input_schema")?;
    let messages = list(&body["messages"]);
    require!(
        messages.last().is_some_and(|last| last["role"] == "user"),
        "The conversation must end with a user message"
    );
    let (mut before, mut ids, mut unanswered) = (Vec::new(), Vec::new(), Vec::new());
    for message in messages {
        let blocks = list(&message["content"]);
        let last = blocks.last().ok_or("all messages must have non-empty content")?;
        require!(
            !text(&last["type"]).ends_with("thinking"),
            "The final block in an assistant message cannot be `thinking`"
        );
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result");
        require!(
            results.clone().map(|result| text(&result["tool_use_id"])).eq(unanswered.drain(..)),
            "`tool_use` ids were found without `tool_result` blocks immediately after"
        );
        before.extend(results.clone());
        for block in &blocks[results.count()..] {
            match text(&block["type"]) {
                "text" => {
                    require!(!text(&block["text"]).trim().is_empty(), "text blocks must contain non-whitespace text");
                }
                "tool_use" => {
                    let id = text(&block["id"]);
                    require!(
                        is_name(id, "_-") && !ids.contains(&id),
                        "`tool_use` ids must be unique and match the pattern"
                    );
                    require!(is_name(text(&block["name"]), "_-"), "tool_use.name: String should match pattern");
                    require!(block["input"].is_object(), "tool_use.input: Input should be a valid dictionary");
                    ids.push(id);
                    unanswered.push(id);
                }
                "thinking" | "redacted_thinking" => {
                    let own = bound_signature(body, before.iter().copied(), text(&block["thinking"]));
                    require!(
                        block["signature"] == own || block["data"] == own,
                        "`thinking` or `redacted_thinking` blocks cannot be modified, or bound to a different conversation"
                    );
                }
                kind => return Err(format!("unexpected block of type `{kind}`")),
            }
            before.push(block);
        }
    }
    Ok(())
}

fn options(body: &Value) -> Verdict {
    let max_tokens = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    let is_older = text(&body["model"]).contains("-4-5");
    require!(!is_older || body.get("output_config").is_none(), "This model does not support the effort parameter");
    let Some(thinking) = body.get("thinking") else { return Ok(()) };
    require!(
        thinking["type"] == if is_older { "enabled" } else { "adaptive" },
        "{thinking} is not supported on this model"
    );
    let has_budget = thinking["budget_tokens"].as_u64().is_some_and(|budget| (1024..max_tokens).contains(&budget));
    require!(has_budget == is_older, "`max_tokens` must be greater than `thinking.budget_tokens`");
    Ok(())
}
