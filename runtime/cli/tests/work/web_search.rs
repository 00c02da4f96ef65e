//! What is particular to Brave's API.

use crate::rig::*;
use crate::server::Server;

#[test]
fn a_query_that_comes_too_soon_is_repeated_and_its_snippet_is_plain_text() {
    let (rig, brave) = (Rig::new(), Server::start());
    let config = json!({"baseUrl": brave.url, "apiKeyEnv": "DEEPSEEK_API_KEY"});
    rig.patch(
        &json!([{"id": "web-search-brave", "config": config}, {"id": "web", "config": {"searchProvider": "brave"}}])
            .to_string(),
    );
    let run = rig.tool("web_search", json!({"queries": ["a"]}));
    brave.next().begin("429 Too Many Requests", r#"{"error": {"code": "RATE_LIMITED"}}"#);
    let result = json!({"url": "https://a.test", "title": "T", "description": "Vec&lt;T&gt; isn&#x27;t &amp;lt;"});
    brave.next().ok(&json!({"type": "search", "web": {"results": [result]}}).to_string());
    assert_eq!(run.succeeds(), "1. T\n   https://a.test\n   Vec<T> isn't &lt;\n");
}
