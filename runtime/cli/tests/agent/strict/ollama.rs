//! Ollama's own chat protocol.

use super::{Verdict, list, only_fields, text, tools};
use serde_json::Value;

pub fn check(body: &Value) -> Verdict {
    only_fields(body, "model messages stream tools options think truncate shift")?;
    tools(list(&body["tools"]).iter().map(|tool| &tool["function"]), "parameters")?;
    let think = body["think"].as_str().unwrap_or("low");
    require!(["low", "medium", "high", "max"].contains(&think), "invalid think value: {think}");
    for message in list(&body["messages"]) {
        only_fields(message, "role content thinking tool_calls tool_name tool_call_id")?;
        require!(["system", "user", "assistant", "tool"].contains(&text(&message["role"])), "unknown role");
        require!(message["content"].is_string(), "cannot unmarshal into ChatRequest.messages.content of type string");
        for call in list(&message["tool_calls"]) {
            require!(call["function"]["arguments"].is_object(), "cannot unmarshal into the arguments of a call");
        }
    }
    Ok(())
}
