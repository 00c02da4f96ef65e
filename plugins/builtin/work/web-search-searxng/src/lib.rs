//! The search provider `searxng`: a SearXNG server, which needs no key.

use std::sync::Arc;
use tenon_harness::prelude::*;
use tenon_harness::search::{Search, SearchProvider, Source, Web};
use tenon_http::{Clients, Url, excerpt};

const MISSING: &str = "Run `export SEARXNG_URL=…`, or set `baseUrl` in the config of `web-search-searxng`.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// The server; by default `$SEARXNG_URL`.
    base_url: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    results: Vec<Value>,
    /// Each engine that failed, and why.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[tenon_sdk::plugin(name = "web-search-searxng")]
fn apply(web: Web, Config(settings): Config<Settings>) -> Result<()> {
    let url = tenon_http::configured_url(settings.base_url.as_deref(), "SEARXNG_URL")?;
    let (missing, clients) = (url.is_none().then(|| MISSING.to_owned()), Arc::<Clients>::default());
    let search =
        Callback::new_async(async move |Search { query, .. }| search(&clients, url.context(MISSING)?, &query).await);
    web.register_provider("searxng", SearchProvider { missing: Callback::new(move |()| Ok(missing.clone())), search })
}

async fn search(clients: &Clients, base: Url, query: &str) -> Result<Vec<Source>> {
    // The server reads such a word as a command, to choose an engine or a language or to redirect.
    let literal = |word: &str| if word.starts_with(['!', ':', '<']) { format!("\"{word}\"") } else { word.into() };
    let query = &*Vec::from_iter(query.split_whitespace().map(literal)).join(" ");
    let url = tenon_http::with_path(base, "/search");
    let (status, body) =
        tenon_http::fetch(clients.get(&url)?.get(url).query(&[("q", query), ("format", "json")])).await?;
    ensure!(status != 403, "the server answered 403; add `json` to `search.formats` in its settings.yml");
    ensure!(status.is_success(), "the server answered {}: {}", status.as_u16(), excerpt(&body));
    let Reply { results, unresponsive_engines } = serde_json::from_str(&body)
        .ok()
        .with_context(|| format!("the server sent {} and no results", excerpt(&body)))?;
    // The server reports success even if all its engines failed.
    let failed = Vec::from_iter(unresponsive_engines.iter().map(|engine| engine.join(": "))).join(", ");
    ensure!(!results.is_empty() || failed.is_empty(), "nothing was found, and engines failed: {}", excerpt(&failed));
    let source = |result: &Value| {
        let [url, title, snippet, published_at] =
            ["url", "title", "content", "publishedDate"].map(|key| result[key].as_str().unwrap_or_default().into());
        Source { url, title, snippet, published_at }
    };
    Ok(results.iter().map(source).collect())
}
