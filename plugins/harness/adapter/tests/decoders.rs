//! Each protocol's replies, through the one decoder.

use std::io::Write;
use std::path::Path;
use tenon_adapter::chat::Deltas;
use tenon_adapter::seal::Digest;
use tenon_adapter::{Decoder, Events, failure};
use tenon_harness::llm::{Chunk, Reply};
use tenon_harness::message::Block;
use tenon_harness::prelude::*;
use tenon_llm_anthropic::Blocks;
use tenon_llm_ollama_api::Lines;
use tenon_llm_openai_api::Output;

fn decode<'a, E: Events + Default>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<Chunk> {
    let mut decoder = Decoder::new(E::default());
    parts.into_iter().for_each(|part| decoder.push(part));
    decoder.close();
    decoder.ready.into()
}

fn outcome(body: &str) -> String {
    outcome_of::<Deltas>(body)
}

/// The reply in one line, which has to be the same wherever the bytes are split.
fn outcome_of<E: Events + Default>(body: &str) -> String {
    let (bytes, mut reply) = (body.as_bytes(), Reply::default());
    let whole = decode::<E>([bytes]);
    // One byte at a time splits at every byte; a spread of single cuts covers reads of many events.
    assert_eq!(decode::<E>(bytes.chunks(1)), whole);
    for at in (0..bytes.len()).step_by(1 + bytes.len() / 200) {
        assert_eq!(decode::<E>([&bytes[..at], &bytes[at..]]), whole, "split at {at}");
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
fn each_servers_overflow_is_known() {
    for (status, body) in [
        (
            400,
            r#"[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]"#,
        ),
        (400, r#"{"error":"This model's maximum prompt length is 8 but the request contains 9 tokens."}"#),
        (400, r#"{"error":{"message":"Your request exceeded model token limit: 8"}}"#),
        (
            400,
            r#"{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8"}}"#,
        ),
        (413, "<html><title>413 Request Entity Too Large</title></html>"),
    ] {
        let failure = failure::classify(Some(status), body);
        assert!(failure.code == "CONTEXT_WINDOW_EXCEEDED" && !failure.message.contains('{'), "{failure:?}");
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
fn whole_calls_without_ids_stay_apart() {
    let whole = |name| json!({"id": "", "function": {"name": name, "arguments": "{}"}});
    assert_eq!(outcome(&fragments(&[whole("one"), whole("two")])), r#"Stop "" one({}) two({}) 0+0"#);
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
    let mut decoder = Decoder::new(Deltas::default());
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
        (finish("aborted"), "SERVER"),
        (format!("{begun}data: {{\"object\":\"error\",\"message\":\"busy\"}}\n\ndata: [DONE]\n\n"), "SERVER"),
        (finish("content_filter"), "CONTENT_FILTER"),
        (finish("stop"), r#"Stop "北京" 0+0"#),
        (": keep-alive\n\ndata: [DONE]\n\n".into(), "EMPTY_RESPONSE"),
        ("<html><title>Sign in</title></html>".into(), "BAD_RESPONSE"),
        (r#"{"choices":[{"message":{"content":"whole"},"finish_reason":"stop"}]}"#.into(), r#"Stop "whole" 0+0"#),
    ] {
        assert_eq!(outcome(&body), expected, "{body}");
    }
}

fn named(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}  \n\n", event["type"].as_str().unwrap())).collect()
}

fn messages_reply() -> Vec<Value> {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    vec![
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 7}}}),
        start(0, json!({"type": "text", "text": ""})),
        delta(0, json!({"type": "text_delta", "text": "北京"})),
        json!({"type": "ping"}),
        start(1, json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "theirs", "input": {}})),
        delta(1, json!({"type": "input_json_delta", "partial_json": "{}"})),
        start(2, json!({"type": "tool_use", "id": "toolu_1", "name": "greet", "input": {}})),
        delta(2, json!({"type": "input_json_delta", "partial_json": "{\"a\""})),
        delta(2, json!({"type": "input_json_delta", "partial_json": ":1}"})),
        json!({"type": "content_block_stop", "index": 2}),
    ]
}

fn stopped(reason: &str) -> String {
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}});
    named(&messages_reply()) + &named(&[delta, json!({"type": "message_stop"})])
}

#[test]
fn messages_replies_and_their_endings() {
    let begun = named(&messages_reply());
    let error = |kind| begun.clone() + &named(&[json!({"type": "error", "error": {"type": kind, "message": "No"}})]);
    let whole = json!({"type": "message", "stop_reason": "tool_use", "usage": {"input_tokens": 3},
        "content": [{"type": "text", "text": "whole"}, {"type": "tool_use", "id": "a", "name": "f", "input": {"b": 2}}]});
    for (body, expected) in [
        (stopped("tool_use"), r#"Stop "北京" greet({"a":1}) 5+7"#),
        (stopped("max_tokens"), r#"MaxTokens "北京" 5+7"#),
        (stopped("refusal"), "CONTENT_FILTER"),
        (stopped("model_context_window_exceeded"), "CONTEXT_WINDOW_EXCEEDED"),
        (error("overloaded_error"), "SERVER"),
        (error("invalid_request_error"), "INVALID_REQUEST"),
        (error("rate_limit_error"), "RATE_LIMIT"),
        (begun.clone(), "STREAM_CLOSED"),
        (whole.to_string(), r#"Stop "whole" f({"b":2}) 3+0"#),
    ] {
        assert_eq!(outcome_of::<Blocks>(&body), expected, "{body}");
    }
}

#[test]
fn recorded_messages_replies() {
    for (name, expected) in [
        ("anthropic-thinking", r#"Stop "1. **Pouch** - references"#),
        ("anthropic-two-tool-calls", r#"Stop "" pelican_name_generator() pelican_name_generator() 542+0"#),
    ] {
        let Some(body) = recorded(&format!("{name}.sse")) else { continue };
        let found = outcome_of::<Blocks>(&body);
        assert!(found.starts_with(expected), "{name}: {found}");
    }
}

fn responses_reply(last: Value) -> String {
    let item = json!({"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"});
    named(&[
        json!({"type": "response.created", "response": {"error": null}}),
        json!({"type": "response.output_text.delta", "output_index": 0, "delta": "北京"}),
        json!({"type": "response.output_item.added", "output_index": 1, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 1, "item": item}),
        last,
    ])
}

#[test]
fn responses_replies_and_their_endings() {
    let ended =
        |status: &str, response| responses_reply(json!({"type": format!("response.{status}"), "response": response}));
    let usage = json!({"input_tokens": 12, "input_tokens_details": {"cached_tokens": 7}});
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "whole"}]});
    let whole = json!({"object": "response", "status": "completed", "error": null, "output": [message]});
    for (body, expected) in [
        (ended("completed", json!({"usage": usage})), r#"Stop "北京" f({}) 5+7"#),
        (
            ended("incomplete", json!({"incomplete_details": {"reason": "max_output_tokens"}})),
            r#"MaxTokens "北京" 0+0"#,
        ),
        (ended("incomplete", json!({"incomplete_details": {"reason": "content_filter"}})), "CONTENT_FILTER"),
        (ended("failed", json!({"error": {"code": "server_error", "message": "No"}})), "SERVER"),
        (ended("failed", json!({"error": {"code": "context_length_exceeded"}})), "CONTEXT_WINDOW_EXCEEDED"),
        (responses_reply(json!({"type": "error", "code": "rate_limit_exceeded", "message": "No"})), "RATE_LIMIT"),
        (responses_reply(json!({"type": "keepalive"})), "STREAM_CLOSED"),
        (whole.to_string(), r#"Stop "whole" 0+0"#),
    ] {
        assert_eq!(outcome_of::<Output>(&body), expected, "{body}");
    }
}

fn ollama_reply(last: Value) -> String {
    let call = json!({"function": {"name": "f", "arguments": {"a": 1}}});
    format!("{}\n{last}\n", json!({"message": {"content": "北京", "tool_calls": [call, call]}, "done": false}))
}

#[test]
fn ollama_replies_and_their_endings() {
    for (body, expected) in [
        (ollama_reply(json!({"done": true, "prompt_eval_count": 5})), r#"Stop "北京" f({"a":1}) f({"a":1}) 5+0"#),
        (ollama_reply(json!({"done": true, "done_reason": "length"})), r#"MaxTokens "北京" 0+0"#),
        (ollama_reply(json!({"error": "the runner has stopped"})), "SERVER"),
        (ollama_reply(json!({"done": false})), "STREAM_CLOSED"),
        ("<html>\n<title>Sign in</title>\n</html>".into(), "BAD_RESPONSE"),
    ] {
        assert_eq!(outcome_of::<Lines>(&body), expected, "{body}");
    }
}

fn detail_deltas() -> Vec<Value> {
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "a", "signature": ""}),
        json!({"type": "reasoning.text", "index": 0, "text": "b"}),
        json!({"type": "reasoning.text", "index": 0, "signature": "s"}),
        json!({"type": "reasoning.text", "index": 0, "text": "c"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "x"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "y"}),
    ];
    pieces.map(|piece| json!({"reasoning": piece["text"], "reasoning_details": [piece]})).into()
}

#[test]
fn reasoning_details_are_put_together_in_order() {
    let mut reply = Reply::default();
    let body = events(&detail_deltas()) + "data: [DONE]\n\n";
    decode::<Deltas>([body.as_bytes()]).into_iter().for_each(|chunk| reply.push(chunk));
    let [Block::Reasoning { text, signature: Some(seal) }] = &reply.into_message().content[..] else { panic!() };
    let kept: Value = serde_json::from_str(Digest::default().open(seal).unwrap().1).unwrap();
    let details = kept["reasoning_details"].as_array().unwrap().iter();
    let found = Value::from_iter(details.map(|detail| json!([detail["text"], detail["signature"], detail["data"]])));
    assert_eq!(found, json!([["ab", "s", null], ["c", null, null], [null, null, "x"], [null, null, "y"]]));
    assert_eq!(text, "abc");
}

#[test]
fn a_limit_that_passes_is_told_from_one_that_does_not() {
    let billing = "You exceeded your current quota, please check your plan and billing details.";
    let by_day = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]);
    let per_minute = "Rate limit reached on tokens per min. Please try again in 1m2.5s. Visit /account/billing.";
    for (error, code, wait) in [
        (json!({"message": billing, "code": "insufficient_quota"}), "QUOTA", None),
        (json!({"message": billing, "details": by_day}), "QUOTA", None),
        (json!({"message": "余额不足或无可用资源包,请充值。"}), "QUOTA", None),
        (json!({"message": billing}), "RATE_LIMIT", None),
        (json!({"message": format!("{billing} Please retry in 15.0028s.")}), "RATE_LIMIT", Some(15_003)),
        (json!({"message": "See error-code#token-limit", "code": "insufficient_quota"}), "RATE_LIMIT", None),
        (json!({"message": per_minute}), "RATE_LIMIT", Some(62_500)),
        (json!({"message": "Please try again in 20ms."}), "RATE_LIMIT", Some(20)),
    ] {
        let failure = failure::classify(Some(429), &json!({"error": error}).to_string());
        assert_eq!((failure.code.as_str(), failure.retry_after_ms), (code, wait), "{error}");
    }
}

fn survives_damage<E: Events + Default>(sound: &str) {
    const PIECES: [&str; 14] = [
        "\n",
        "\r",
        "\n\n",
        "data:",
        "\"",
        "{",
        "}",
        "[",
        "null",
        "-1",
        "1e999",
        "18446744073709551615",
        "\\ud800",
        "[DONE]",
    ];
    for seed in 0..1500 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sound.as_bytes().to_vec());
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=bytes.len());
            let span = at..bytes.len().min(at + random.usize(..12));
            let replacement = match random.u8(..4) {
                0 => vec![random.u8(..)],
                1 => sound.as_bytes()[random.usize(..sound.len())..].to_vec(),
                _ => PIECES[random.usize(..PIECES.len())].into(),
            };
            bytes.splice(span, replacement);
        }
        bytes.truncate(random.usize(..bytes.len() * 4 + 1));
        let chunks = decode::<E>([&bytes[..]]);
        assert_eq!(decode::<E>(bytes.chunks(random.usize(1..64))), chunks, "seed {seed}");
        let end = chunks.iter().position(|chunk| matches!(chunk, Chunk::Finish(_) | Chunk::Failed(_)));
        assert_eq!(end, Some(chunks.len() - 1), "seed {seed}");
        let mut reply = Reply::default();
        chunks.into_iter().for_each(|chunk| reply.push(chunk));
        assert!(reply.into_message().calls().all(|call| !call.id.is_empty()), "seed {seed}");
    }
}

#[test]
fn a_damaged_reply_has_exactly_one_end_however_it_is_split() {
    let call = |index| json!({"index": index, "id": "a", "function": {"name": "f", "arguments": "{}"}});
    survives_damage::<Deltas>(
        &(events(&[json!({"reasoning": "想", "content": "北京"})]) + &fragments(&[call(0), call(1)])),
    );
    survives_damage::<Blocks>(&stopped("tool_use"));
    survives_damage::<Output>(&responses_reply(json!({"type": "response.completed"})));
    survives_damage::<Lines>(&ollama_reply(json!({"done": true})));
    survives_damage::<Deltas>(&(events(&detail_deltas()) + "data: [DONE]\n\n"));
}
