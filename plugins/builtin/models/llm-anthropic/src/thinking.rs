//! Asking for thinking, and sending it back.
//!
//! The server binds thinking to the model, prompt, tools and messages before it, and refuses it behind any others.
//! So its signature is sealed with a digest of those and with its place in the reply, and it is left out after a swap
//! of a tool or a compaction.

use tenon_adapter::generation;
use tenon_adapter::json::quoted;
use tenon_adapter::seal::Digest;
use tenon_harness::llm::ModelSettings;
use tenon_harness::prelude::*;

const MIN_BUDGET: u64 = 1024;

/// A request's `thinking` and `output_config`.
pub fn options(settings: &ModelSettings, max_tokens: u64) -> (Option<Value>, Option<Value>) {
    let generation = generation(&settings.model, "claude-");
    let effort = settings.reasoning_effort.as_deref();
    if generation.is_some_and(|generation| generation < (4, 6)) {
        return (effort.and_then(|effort| with_budget(effort, max_tokens)), None);
    }
    // Without `display`, the blocks come with no text.
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    match effort {
        // Some models refuse to have thinking turned off, so `off` leaves it unasked for and at its least.
        Some("off") => (None, Some(json!({"effort": "low"}))),
        Some(effort) => (Some(adaptive), Some(json!({"effort": effort}))),
        // These think unasked.
        None if generation >= Some((5, 0)) => (Some(adaptive), None),
        None => (None, None),
    }
}

/// Older models know neither adaptive thinking nor an effort.
fn with_budget(effort: &str, max_tokens: u64) -> Option<Value> {
    let budget = match effort {
        "off" => 0,
        "low" => max_tokens / 8,
        "medium" => max_tokens / 4,
        _ => max_tokens / 2,
    };
    (budget >= MIN_BUDGET).then(|| json!({"type": "enabled", "budget_tokens": budget}))
}

/// What is logged as the signature of the block of type `kind` that has this place in the reply to `request`.
pub fn seal(request: Digest, kind: &str, place: usize, signature: &str) -> String {
    match place {
        0 => request.seal(kind, signature),
        _ => request.seal(&format!("{kind}@{place}"), signature),
    }
}

/// The block to send back, if it was made behind the same bytes and in the same place.
pub fn block(request: Digest, place: usize, thinking: &str, seal: &str) -> Option<String> {
    let (kind, signature) = request.open(seal)?;
    let (kind, made_at) = kind.split_once('@').unwrap_or((kind, "0"));
    if made_at.parse::<usize>().ok()? != place {
        return None;
    }
    let signature = quoted(signature);
    Some(match kind {
        "redacted_thinking" => format!(r#"{{"type":"redacted_thinking","data":{signature}}}"#),
        _ => format!(r#"{{"type":"thinking","thinking":{},"signature":{signature}}}"#, quoted(thinking)),
    })
}
