//! The search provider `brave`: the Brave Search API.

use std::sync::Arc;
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_harness::search::{Search, SearchProvider, Source, Web};
use tenon_http::{Clients, Url, excerpt};

/// The most that the API gives.
const MAX_COUNT: usize = 20;
/// The API counts requests by the second, and a plan may allow only one. The queries of a call come together.
const PAUSE: Duration = Duration::from_secs(1);
const MAX_RETRIES: usize = 4;
/// What it escapes in a description, also without decorations. `&amp;` has to be last.
const ENTITIES: [(&str, &str); 5] = [("&#x27;", "'"), ("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The server.
    base_url: String,
    /// The name of the secret that is the key.
    api_key_env: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { base_url: "https://api.search.brave.com".into(), api_key_env: "BRAVE_API_KEY".into() }
    }
}

#[tenon_sdk::plugin(name = "web-search-brave")]
fn apply(web: Web, credentials: Credentials, Config(settings): Config<Settings>) -> Result<()> {
    let base = tenon_http::parse_url(&settings.base_url).context("`baseUrl` is not usable")?;
    let url = tenon_http::with_path(base, "/res/v1/web/search");
    let brave = Arc::new(Brave { url, clients: Clients::default(), credentials, key_name: settings.api_key_env });
    let searching = brave.clone();
    let search = Callback::new_async(async move |search| searching.search(search).await);
    let missing = Callback::new(move |()| {
        let origin = brave.credentials.describe(&brave.key_name)?;
        Ok(origin.source.is_none().then_some(origin.advice))
    });
    web.register_provider("brave", SearchProvider { missing, search })
}

struct Brave {
    url: Url,
    clients: Clients,
    credentials: Credentials,
    key_name: String,
}

impl Brave {
    async fn search(&self, Search { query, max_results }: Search) -> Result<Vec<Source>> {
        let key = self.credentials.resolve(&self.key_name)?.with_context(|| format!("{} is not set", self.key_name))?;
        let count = max_results.clamp(1, MAX_COUNT).to_string();
        let query = [("q", &*query), ("count", &count), ("result_filter", "web"), ("text_decorations", "false")];
        let mut retries = 0..MAX_RETRIES;
        let (status, body) = loop {
            let request = self.clients.get(&self.url)?.get(self.url.clone()).query(&query);
            let request = request.header("accept", "application/json").header("x-subscription-token", key.expose());
            match tenon_http::fetch(request).await? {
                (status, _) if status == 429 && retries.next().is_some() => tenon_sdk::tokio::time::sleep(PAUSE).await,
                answer => break answer,
            }
        };
        let body = self.credentials.redact(&body)?.unwrap_or(body);
        let reply: Value = serde_json::from_str(&body).unwrap_or_default();
        let cause = || excerpt(reply["error"]["detail"].as_str().unwrap_or(&body));
        ensure!(status.is_success(), "the server answered {}: {}", status.as_u16(), cause());
        ensure!(reply["type"] == "search", "the server sent {} and no results", cause());
        let source = |result: &Value| {
            let [url, title, escaped, published_at]: [String; 4] =
                ["url", "title", "description", "page_age"].map(|key| result[key].as_str().unwrap_or_default().into());
            let snippet = ENTITIES.iter().fold(escaped, |text, (entity, character)| text.replace(entity, character));
            Source { url, title, snippet, published_at }
        };
        // With no results there is no `web`.
        Ok(reply["web"]["results"].as_array().into_iter().flatten().map(source).collect())
    }
}
