//! `web_search` and its two providers.

use crate::server::{Request, Server};
use crate::support::*;
use serde_json::{Value, json};

fn searxng(server: &Server) -> String {
    format!("- {{ id: web-search-searxng, config: {{ baseUrl: '{}/sx/' }} }}\n", server.url)
}

fn brave(server: &Server) -> String {
    format!("- {{ id: web-search-brave, config: {{ baseUrl: '{}', apiKeyEnv: DEEPSEEK_API_KEY }} }}\n", server.url)
}

fn found(request: Request, urls: &[&str]) -> Request {
    let result = |url| json!({"url": url, "title": "Title", "content": "Two\nlines", "publishedDate": null});
    request.ok(&json!({"results": Vec::from_iter(urls.iter().map(result))}).to_string())
}

#[test]
fn queries_run_at_once_are_merged_and_fail_alone() {
    let (sandbox, engine) = (Sandbox::with(&[]), Server::start());
    sandbox.patch(&(searxng(&engine) + "- { id: tool-web, config: { maxResults: 4 } }"));
    let run = sandbox.tool(&["--json", "web_search", r#"{"queries":["a&format=x 北 !!","b","c"]}"#]);
    let mut requests = [engine.next(), engine.next(), engine.next()];
    requests.sort_by_key(|request| request.head.clone());
    let [a, b, c] = requests;
    assert!(a.head.starts_with("GET /sx/search?q=a%26format%3Dx+%E5%8C%97+%22%21%21%22&format=json "), "{}", a.head);
    found(a, &["https://a.test/1", "javascript:alert(1)", "https://same.test", "https://a.test/3", "https://a.test/4"]);
    found(b, &["https://same.test", "http://b.test/2"]);
    c.begin("403 Forbidden", "<html></html>");
    let result: Value = serde_json::from_str(&run.succeeds()).unwrap();
    let urls = Vec::from_iter(result["meta"]["sources"].as_array().unwrap().iter().map(|source| source["url"].clone()));
    assert_eq!(urls, ["https://a.test/1", "https://same.test", "http://b.test/2", "https://a.test/3"]);
    let text = result["text"].as_str().unwrap();
    ["1. Title\n   https://a.test/1\n   Two lines", "\"c\" failed", "search.formats"]
        .into_iter()
        .for_each(|it| assert_contains(text, it));
}

#[test]
fn the_provider_is_swapped_during_a_search() {
    let (sandbox, engine) = (Sandbox::with(&[]), Server::start());
    sandbox.patch(&searxng(&engine));
    let (run, search) = (sandbox.start_verbose(&["go"]), [("web_search", r#"{"queries":["tenon"]}"#)]);
    sandbox.model.next().call(&search);
    let first = engine.next();
    run.swap("web-search-brave", || sandbox.patch(&(brave(&engine) + "- { id: web-search-searxng, disabled: true }")));
    found(first, &["https://old.test"]);
    assert_contains(&sandbox.model.next().call(&search).last_text(), "https://old.test");
    let result = json!({"url": "https://new.test", "title": "T", "description": "D", "page_age": "2026-01-02"});
    let second = engine.next().ok(&json!({"type": "search", "web": {"results": [result]}}).to_string());
    assert!(second.head.starts_with("GET /res/v1/web/search?q=tenon&count=8&"), "{}", second.head);
    assert_contains(&second.head, &format!("x-subscription-token: {KEY}"));
    assert_eq!(sandbox.model.next().say("ok").last_text(), "1. T\n   https://new.test\n   2026-01-02\n   D");
    run.succeeds();
}

#[test]
fn failures_say_what_to_do() {
    let (sandbox, engine) = (Sandbox::with(&[]), Server::start());
    let search = || sandbox.tool(&["web_search", r#"{"queries":["a"]}"#]);
    sandbox.tool(&["web_search", r#"{"queries":[]}"#]).fails(1, "give 1 to 4 queries");
    assert_contains(&search().fails(1, "export SEARXNG_URL="), "export BRAVE_API_KEY=");
    let both = searxng(&engine) + &brave(&engine);
    sandbox.patch(&both);
    search().fails(1, "set `searchProvider`");
    let echo = json!({"error": {"detail": format!("bad key {KEY}")}}).to_string();
    for (provider, status, body, cause) in [
        ("searxng", "200 OK", r#"{"results":[],"unresponsive_engines":[["ddg","CAPTCHA"]]}"#, "ddg: CAPTCHA"),
        ("searxng", "200 OK", "<title>Sign in</title>", "Sign in"),
        ("brave", "422 No", &echo, "answered 422: bad key [redacted]"),
        ("brave", "200 OK", "{}", "no results"),
    ] {
        sandbox.patch(&format!("{both}- {{ id: web, config: {{ searchProvider: {provider} }} }}"));
        let run = search();
        engine.next().begin(status, body);
        run.fails(1, cause);
    }
    sandbox.patch(&(searxng(&engine) + "- { id: tool-web, config: { timeoutMs: 50 } }"));
    search().fails(1, "no answer within 50ms");
}
