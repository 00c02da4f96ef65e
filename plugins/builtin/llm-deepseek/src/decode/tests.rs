use super::*;
use std::io::Write;
use std::path::Path;
use tenon_harness::llm::Reply;

/// The reply in one line, which has to be the same wherever the bytes are split.
fn outcome(body: &str) -> String {
    let decode = |parts: &mut dyn Iterator<Item = &[u8]>| {
        let mut decoder = Decoder::default();
        parts.for_each(|part| decoder.push(part));
        decoder.close();
        decoder.ready
    };
    let (bytes, mut reply) = (body.as_bytes(), Reply::default());
    let whole = decode(&mut [bytes].into_iter());
    // One byte at a time splits at every byte; a spread of single cuts covers reads of many events.
    assert_eq!(decode(&mut bytes.chunks(1)), whole);
    for at in (0..bytes.len()).step_by(1 + bytes.len() / 200) {
        assert_eq!(decode(&mut [&bytes[..at], &bytes[at..]].into_iter()), whole, "split at {at}");
    }
    whole.into_iter().for_each(|chunk| reply.push(chunk));
    let (end, usage) = (reply.end.clone().unwrap(), reply.usage.unwrap_or_default());
    let message = reply.into_message();
    let calls = String::from_iter(message.calls().map(|call| format!(" {}({})", call.name, call.arguments)));
    match end {
        Ok(end) => format!("{end:?} {:?}{calls} {}+{}", message.text(), usage.input_tokens, usage.cache_read_tokens),
        Err(failure) => failure.code,
    }
}

/// Real replies are not in the repository, for the sake of their licences.
fn recorded(name: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/recorded").join(name);
    let missing = |_: &_| drop(writeln!(std::io::stderr(), "SKIPPED: there is no recording {}", path.display()));
    std::fs::read_to_string(&path).inspect_err(missing).ok()
}

fn events(deltas: &[Value]) -> String {
    deltas.iter().map(|delta| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}))).collect()
}

fn fragments(fragments: &[Value]) -> String {
    events(&Vec::from_iter(fragments.iter().map(|fragment| json!({"tool_calls": [fragment]})))) + "data: [DONE]\n\n"
}

#[test]
fn recorded_replies() {
    let two_calls = r#"Stop "" get_weather({"city": "Tokyo"}) get_air_quality({"city": "Tokyo"}) 108+384"#;
    for (name, expected) in [
        ("deepseek-reasoning-two-tool-calls", two_calls),
        ("deepseek-text-cache-hit", r#"Stop "cached" 4+896"#),
        ("deepseek-tool-call-cut-by-length", r#"MaxTokens "" "#),
        ("openai-tool-call", r#"Stop "" multiply({"a":1231,"b":2331}) "#),
        ("gateway-repeated-name-no-finish", r#"Stop "" llm_version({}) 57+0"#),
        ("gateway-null-arguments", r#"Stop "" llm_version() 57+0"#),
        ("anthropic-thinking", "STREAM_CLOSED"),
        ("anthropic-two-tool-calls", "STREAM_CLOSED"),
    ] {
        let Some(body) = recorded(&format!("{name}.sse")) else { continue };
        for body in [body.clone(), format!("\u{feff}{}", body.replace('\n', "\r\n"))] {
            let found = outcome(&body);
            assert!(found.starts_with(expected), "{name}: {found}");
        }
    }
}

#[test]
fn recorded_errors() {
    for (name, status, code) in [
        ("deepseek-400", 400, "INVALID_REQUEST"),
        ("deepseek-401", 401, "AUTH"),
        ("llamacpp-400-context-overflow", 400, "CONTEXT_WINDOW_EXCEEDED"),
    ] {
        let Some(body) = recorded(&format!("{name}.json")) else { continue };
        assert_eq!(failure::classify(Some(status), &body).code, code);
    }
}

#[test]
fn a_new_id_starts_a_new_call_whatever_its_index() {
    for index in [json!(0), Value::Null] {
        let fragment =
            |id, name, arguments| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        let body = fragments(&[
            fragment("a", "one", "{"),
            fragment("", "", "}"),
            fragment("b", "two", "{"),
            fragment("b", "two", "}"),
        ]);
        assert_eq!(outcome(&body), r#"Stop "" one({}) two({}) 0+0"#);
    }
}

#[test]
fn interleaved_calls_go_by_index() {
    let start = |index, name| json!({"index": index, "id": "0", "function": {"name": name}});
    let more = |index, arguments| json!({"index": index, "function": {"arguments": arguments}});
    let body = fragments(&[start(0, "one"), start(1, "two"), more(0, "[1]"), more(1, "[2]")]);
    assert_eq!(outcome(&body), r#"Stop "" one([1]) two([2]) 0+0"#);
}

#[test]
fn reasoning_under_two_names_counts_once() {
    let mut decoder = Decoder::default();
    decoder.push(events(&[json!({"reasoning": "a", "reasoning_content": "a"}), json!({"reasoning": "b"})]).as_bytes());
    assert_eq!(decoder.ready, [Chunk::Reasoning("a".into()), Chunk::Reasoning("b".into())]);
}

#[test]
fn bad_endings_have_codes() {
    let begun = events(&[json!({"content": "北京"})]);
    let finish = |reason| format!("{begun}data: {}\n\n", json!({"choices": [{"finish_reason": reason}]}));
    for (body, expected) in [
        (begun.clone(), "STREAM_CLOSED"),
        (format!("{begun}data: {{\"choi"), "STREAM_CLOSED"),
        (format!("{begun}data: {{\"error\":{{\"message\":\"busy\"}}}}\n\ndata: [DONE]\n\n"), "SERVER"),
        (format!("{begun}data: {{\"error\":{{\"code\":429}}}}\n\n"), "RATE_LIMIT"),
        (format!("{begun}data: nonsense\n\n"), "TRANSPORT"),
        (finish("insufficient_system_resource"), "INSUFFICIENT_SYSTEM_RESOURCE"),
        (finish("content_filter"), "CONTENT_FILTER"),
        (finish("stop"), r#"Stop "北京" 0+0"#),
        (": keep-alive\n\ndata: [DONE]\n\n".into(), "EMPTY_RESPONSE"),
        ("<html><title>Sign in</title></html>".into(), "BAD_RESPONSE"),
        (r#"{"choices":[{"message":{"content":"whole"},"finish_reason":"stop"}]}"#.into(), r#"Stop "whole" 0+0"#),
    ] {
        assert_eq!(outcome(&body), expected, "{body}");
    }
}
