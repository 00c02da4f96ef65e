//! Chat completions, as DeepSeek, OpenAI, Gemini and OpenRouter check them.

use super::{Verdict, arguments, is_name, list, only_fields, signature, text, tools};
use serde_json::Value;

const FIELDS: &str = "model messages stream stream_options tools max_tokens temperature stop";

/// `more` and `more_of_reply` are the fields that this server knows beside the common ones.
fn common(body: &Value, more: &str, more_of_reply: &str) -> Verdict {
    only_fields(body, &format!("{FIELDS} {more}"))?;
    require!(body.get("tools").is_none_or(|tools| !list(tools).is_empty()), "[] is too short - 'tools'");
    tools(list(&body["tools"]).iter().map(|tool| &tool["function"]), "parameters")?;
    require!(!list(&body["messages"]).is_empty(), "[] is too short - 'messages'");
    let mut unanswered = Vec::new();
    for message in list(&body["messages"]) {
        let calls = list(&message["tool_calls"]);
        require!(message["content"].is_string() || !calls.is_empty(), "content or tool_calls must be set");
        if message["role"] == "tool" {
            let call = unanswered.iter().position(|id| *id == text(&message["tool_call_id"]));
            unanswered.remove(call.ok_or("a message with role 'tool' must be a response to a preceding 'tool_calls'")?);
            continue;
        }
        require!(unanswered.is_empty(), "'tool_calls' must be followed by tool messages responding to each");
        match text(&message["role"]) {
            "system" | "user" => only_fields(message, "role content")?,
            "assistant" => only_fields(message, &format!("role content tool_calls {more_of_reply}"))?,
            role => return Err(format!("unknown role `{role}`")),
        }
        for call in calls {
            let id = text(&call["id"]);
            only_fields(call, &format!("id type function {more_of_reply}"))?;
            require!(!id.is_empty() && !unanswered.contains(&id), "Duplicate value for 'tool_call_id'");
            require!(is_name(text(&call["function"]["name"]), "_-"), "'function.name' does not match the pattern");
            arguments(&call["function"]["arguments"])?;
            unanswered.push(id);
        }
    }
    require!(unanswered.is_empty(), "insufficient tool messages following tool_calls message");
    Ok(())
}

fn replies(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["messages"]).iter().filter(|message| message["role"] == "assistant")
}

pub fn by_model(body: &Value) -> Verdict {
    let model = text(&body["model"]);
    if model.starts_with("gpt-") {
        common(body, "max_completion_tokens reasoning_effort", "")?;
        require!(body.get("max_tokens").is_none(), "'max_tokens' is not supported with this model");
        require!(
            body.get("tools").is_none() || body["reasoning_effort"] == "none",
            "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions"
        );
        return Ok(());
    }
    common(body, "thinking reasoning_effort", "reasoning_content")?;
    let thinks = model.starts_with("deepseek") && body["thinking"]["type"] != "disabled";
    require!(
        !thinks || replies(body).all(|reply| !text(&reply["reasoning_content"]).is_empty()),
        "The `reasoning_content` in the thinking mode must be passed back to the API."
    );
    Ok(())
}

/// Gemini signs the first call of a reply, here with its arguments.
pub fn gemini(body: &Value) -> Verdict {
    common(body, "reasoning_effort", "extra_content")?;
    let effort = body["reasoning_effort"].as_str().unwrap_or("low");
    require!(["low", "medium", "high"].contains(&effort), "Thinking level {effort} is not supported for this model");
    for call in replies(body).filter_map(|reply| reply["tool_calls"].get(0)) {
        let given = text(&call["extra_content"]["google"]["thought_signature"]);
        require!(!given.is_empty(), "Function call is missing a thought_signature in functionCall parts.");
        let own = signature(&text(&call["function"]["arguments"]));
        require!(given == own || given == "skip_thought_signature_validator", "Corrupted thought signature.");
    }
    Ok(())
}

/// The text of a detail is signed.
pub fn openrouter(body: &Value) -> Verdict {
    common(body, "reasoning cache_control", "reasoning_details")?;
    require!(body["reasoning"]["effort"] != "none", "Reasoning is mandatory for this endpoint and cannot be disabled.");
    for reply in replies(body) {
        require!(reply["content"] != "", "text content blocks must be non-empty");
        let details = list(&reply["reasoning_details"]);
        require!(
            !text(&body["model"]).contains("gemini") || reply.get("tool_calls").is_none() || !details.is_empty(),
            "Gemini models require OpenRouter reasoning details to be preserved in each request."
        );
        for detail in details.iter().filter(|detail| detail["type"] == "reasoning.text") {
            require!(
                detail["signature"] == signature(&text(&detail["text"])),
                "Invalid `signature` in `thinking` block"
            );
        }
    }
    Ok(())
}
