//! OpenAI's Responses API. The encrypted content of reasoning is the signature of the model and the next item's id.

use super::{Verdict, arguments, is_name, list, only_fields, signature, text, tools};
use serde_json::Value;

const FIELDS: &str = "model input stream store include reasoning tools instructions max_output_tokens temperature";

pub fn check(body: &Value) -> Verdict {
    only_fields(body, FIELDS)?;
    options(body)?;
    tools(list(&body["tools"]).iter(), "parameters")?;
    let (input, mut ids, mut unanswered) = (list(&body["input"]), Vec::new(), Vec::new());
    for (place, item) in input.iter().enumerate() {
        let call_id = text(&item["call_id"]);
        match text(&item["type"]) {
            "message" => {
                only_fields(item, "type role content id status phase")?;
                let kind = if item["role"] == "assistant" { "output_text" } else { "input_text" };
                require!(list(&item["content"]).iter().all(|part| part["type"] == kind), "expected parts of {kind}");
            }
            "reasoning" => {
                only_fields(item, "type id summary encrypted_content")?;
                require!(item["summary"].is_array(), "Missing required parameter: 'input[{place}].summary'");
                require!(item["encrypted_content"].is_string(), "Items are not persisted when `store` is set to false");
                let next = input.get(place + 1).and_then(|next| next["id"].as_str());
                let next = next.ok_or("Item of type 'reasoning' was provided without its required following item")?;
                let own = signature(&(text(&body["model"]), next));
                require!(item["encrypted_content"] == own, "The encrypted content could not be verified");
            }
            "function_call" => {
                only_fields(item, "type id call_id name arguments status")?;
                require!(
                    is_name(text(&item["name"]), "_-"),
                    "Invalid 'input[{place}].name': string does not match pattern"
                );
                require!(
                    (1..=64).contains(&call_id.len()) && !ids.contains(&call_id),
                    "Invalid 'input[{place}].call_id'"
                );
                arguments(&item["arguments"])?;
                ids.push(call_id);
                unanswered.push(call_id);
            }
            "function_call_output" => {
                let call = unanswered.iter().position(|id| *id == call_id);
                unanswered.remove(call.ok_or("No tool call found for function call output")?);
            }
            kind => return Err(format!("Invalid value: '{kind}'")),
        }
    }
    require!(unanswered.is_empty(), "No tool output found for function call");
    Ok(())
}

fn options(body: &Value) -> Verdict {
    let model = text(&body["model"]);
    let asks_for_reasoning = body.get("reasoning").is_some() || body.get("include").is_some();
    require!(!(model.starts_with("gpt-4") && asks_for_reasoning), "Encrypted content is not supported with this model");
    let effort = body["reasoning"]["effort"].as_str().unwrap_or("medium");
    let is_known = ["low", "medium", "high", "xhigh", "max"].contains(&effort);
    require!(is_known || effort == "none" && model.starts_with("gpt-5."), "'{effort}' is not supported with {model}");
    require!(body["max_output_tokens"].as_u64().is_none_or(|limit| limit >= 16), "integer below minimum value");
    Ok(())
}
