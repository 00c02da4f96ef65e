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

/// How they say that the money has run out. Billing alone is not it: limits that pass in a minute mention it too.
const EXHAUSTIONS: [&str; 5] =
    ["insufficient quota", "insufficient balance", "exceeded current quota error", "hard limit", "余额不足"];

/// How they say that a limit passes by itself. The last is in a link of Alibaba's, whose code is `insufficient_quota`.
const THROTTLES: [&str; 5] = ["per min", "per second", "retry in", "try again in", "#token-limit"];

/// How they refuse what an earlier reply had sent to be given back.
const BROKEN_SEALS: [&str; 5] =
    ["signature", "encrypted content", "`thinking`", "type 'reasoning'", "reasoning details"];

/// `body` is an error reply, or an event with an error in it, for which there is no `status`.
pub fn classify(status: Option<u16>, body: &str) -> Failure {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let error = error_in(&parsed);
    let message = message_of(error).unwrap_or_else(|| body.into());
    let wording = format!("{message} {} {}", error["type"], error["code"]).to_lowercase().replace('_', " ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let inner_status =
        error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
    // Gemini names a wait of seconds also for a limit by the day, and for a model that the plan does not have.
    let is_out_for_long = error["details"].to_string().contains("PerDay") || says(&["limit: 0,"]);
    let is_exhausted = is_out_for_long || says(&EXHAUSTIONS) && !says(&THROTTLES);
    let code = match status.or(inner_status) {
        Some(401 | 403) => "AUTH".into(),
        Some(400) if says(&["api key not valid", "valid api key", "api key expired"]) => "AUTH".into(),
        Some(402) => "QUOTA".into(),
        Some(429) | None if is_exhausted => "QUOTA".into(),
        Some(400) if says(&["credit balance"]) => "QUOTA".into(),
        Some(429) => "RATE_LIMIT".into(),
        None if says(&["rate limit"]) || says(&EXHAUSTIONS) => "RATE_LIMIT".into(),
        None if says(&["billing"]) => "QUOTA".into(),
        // Some versions of Ollama say it with 500.
        Some(400 | 422 | 500) | None if says(&OVERFLOWS) => "CONTEXT_WINDOW_EXCEEDED".into(),
        Some(413) => "CONTEXT_WINDOW_EXCEEDED".into(),
        None if says(&["invalid request error", "invalid prompt"]) => "INVALID_REQUEST".into(),
        Some(400) => "INVALID_REQUEST".into(),
        Some(408) => "TIMEOUT".into(),
        Some(500..) | None => "SERVER".into(),
        Some(other) => format!("HTTP_{other}"),
    };
    let lead = status.map_or("the server reported an error".into(), |status| format!("the server answered {status}"));
    let retry_after_ms = wait_in(error, &wording);
    Failure { status, retry_after_ms, ..Failure::new(&code, format!("{lead}: {}", excerpt(&message))) }
}

fn error_in(body: &Value) -> &Value {
    // Gemini puts it in a list.
    let body = body.get(0).unwrap_or(body);
    if body["error"].is_null() { body } else { &body["error"] }
}

fn message_of(error: &Value) -> Option<String> {
    let message = error.as_str().or(error["message"].as_str())?;
    // OpenRouter's own message says only that the provider behind it has failed.
    let Some(raw) = error["metadata"]["raw"].as_str() else { return Some(message.into()) };
    let inner: Value = serde_json::from_str(raw).unwrap_or_default();
    Some(format!("{message}: {}", error_in(&inner)["message"].as_str().unwrap_or(raw)))
}

/// The wait that an error's body asks for, in milliseconds.
fn wait_in(error: &Value, wording: &str) -> Option<u64> {
    let mut details = error["details"].as_array().into_iter().flatten();
    let stated = details.find_map(|detail| detail["retryDelay"].as_str());
    let worded = ["retry in ", "try again in "].into_iter().find_map(|lead| Some(wording.split_once(lead)?.1));
    stated.into_iter().chain(worded).find_map(milliseconds)
}

/// Reads the duration at the start of `text`, such as `1m2.5s` or `20ms`.
fn milliseconds(mut text: &str) -> Option<u64> {
    let mut total = None;
    while text.starts_with(|character: char| character.is_ascii_digit()) {
        let (number, rest) =
            text.split_at(text.find(|character: char| !character.is_ascii_digit() && character != '.')?);
        let units = [("ms", 1.0), ("s", 1000.0), ("m", 60_000.0), ("h", 3_600_000.0)];
        let (unit, scale) = units.into_iter().find(|(unit, _)| rest.starts_with(unit))?;
        *total.get_or_insert(0.0) += number.parse::<f64>().ok()? * scale;
        text = &rest[unit.len()..];
    }
    total.map(|total: f64| total.ceil() as u64)
}

pub(crate) fn is_about_a_seal(failure: &Failure) -> bool {
    let message = failure.message.to_lowercase();
    failure.code == "INVALID_REQUEST" && BROKEN_SEALS.iter().any(|phrase| message.contains(phrase))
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
    let exact = header("retry-after-ms").and_then(|text| text.parse().ok());
    let retry_after_ms = exact.or_else(|| header("retry-after").and_then(wait)).or(failure.retry_after_ms);
    Failure { retry_after_ms, request_id, ..failure }
}
