//! Sorts a server's errors into the codes that retries and compaction go by.

use std::time::SystemTime;
use tenon_harness::llm::Failure;
use tenon_harness::prelude::*;
use tenon_http::excerpt;
use tenon_http::reqwest::header::HeaderMap;

/// How servers say that a request does not fit.
const OVERFLOWS: [&str; 11] = [
    "context length",
    "context size",
    "context window",
    "context limit",
    "input is too long",
    "input token count",
    "maximum prompt length",
    "model token limit",
    "prompt is too long",
    "reduce the length of the messages",
    "request too large",
];

/// `body` is an error reply, or an event with an error in it, for which there is no `status`.
pub fn classify(status: Option<u16>, body: &str) -> Failure {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini puts it in a list.
    let parsed = parsed.get(0).unwrap_or(&parsed);
    let error = &parsed["error"];
    let message = [&error["message"], error, &parsed["message"]].into_iter().find_map(Value::as_str).unwrap_or(body);
    let wording = format!("{message} {} {}", error["type"], error["code"]).to_lowercase().replace('_', " ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let inner_status =
        error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
    let code = match status.or(inner_status) {
        Some(401 | 403) => "AUTH".into(),
        Some(402) => "QUOTA".into(),
        Some(429) | None if says(&["insufficient quota", "insufficient balance", "billing"]) => "QUOTA".into(),
        Some(400) if says(&["credit balance"]) => "QUOTA".into(),
        Some(429) => "RATE_LIMIT".into(),
        None if says(&["rate limit"]) => "RATE_LIMIT".into(),
        Some(400 | 422) | None if says(&OVERFLOWS) => "CONTEXT_WINDOW_EXCEEDED".into(),
        Some(413) => "CONTEXT_WINDOW_EXCEEDED".into(),
        None if says(&["invalid request error"]) => "INVALID_REQUEST".into(),
        Some(400) => "INVALID_REQUEST".into(),
        Some(408) => "TIMEOUT".into(),
        Some(500..) | None => "SERVER".into(),
        Some(other) => format!("HTTP_{other}"),
    };
    let lead = status.map_or("the server reported an error".into(), |status| format!("the server answered {status}"));
    Failure { status, ..Failure::new(&code, format!("{lead}: {}", excerpt(message))) }
}

pub(crate) fn with_headers(failure: Failure, headers: &HeaderMap) -> Failure {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let wait = |text: &str| match text.parse::<f64>() {
        Ok(seconds) => Some((seconds * 1000.0) as u64),
        Err(_) => {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()?.as_millis() as u64)
        }
    };
    let request_id =
        ["x-request-id", "request-id", "x-deepseek-request-id"].into_iter().find_map(header).map(Into::into);
    Failure { retry_after_ms: header("retry-after").and_then(wait), request_id, ..failure }
}
