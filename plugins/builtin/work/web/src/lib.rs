//! Provides `web`: it sends each search to the configured provider, or to the only one that is set up.

use tenon_harness::prelude::*;
use tenon_harness::search::{Search, SearchProvider, Source, Web, WebService};
use tenon_sdk::Found;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Settings {
    /// Which provider searches; by default the only one that is set up.
    search_provider: Option<String>,
}

#[tenon_sdk::plugin(name = "web", provides(Web))]
fn apply(ctx: Context, providers: Registry<SearchProvider>, Config(settings): Config<Settings>) -> Result<()> {
    Web::provide(&ctx, Router { providers, named: settings.search_provider }).map(drop)
}

struct Router {
    providers: Registry<SearchProvider>,
    named: Option<String>,
}

fn names(providers: &[Found<SearchProvider>]) -> String {
    Vec::from_iter(providers.iter().map(|provider| provider.key.as_str())).join(", ")
}

impl Router {
    fn choose(&self) -> Result<Found<SearchProvider>> {
        let mut candidates = Vec::from_iter(self.providers.entries()?);
        if let Some(name) = &self.named {
            let known = names(&candidates);
            candidates.retain(|provider| provider.key == *name);
            ensure!(!candidates.is_empty(), "there is no search provider `{name}` (there are: {known})");
        }
        let (mut usable, mut advice) = (Vec::new(), String::new());
        for provider in candidates {
            match provider.missing.call(()).unwrap_or_else(|error| Some(format!("{error:#}"))) {
                Some(missing) => advice += &format!(" For {}: {missing}", provider.key),
                None => usable.push(provider),
            }
        }
        ensure!(usable.len() <= 1, "set `searchProvider` in the config of `web` to one of: {}", names(&usable));
        usable.pop().with_context(|| format!("no search provider is set up.{advice}"))
    }
}

impl WebService for Router {
    async fn search(&self, search: Search) -> Result<Vec<Source>> {
        let (provider, most) = (self.choose()?, search.max_results);
        let sources = provider.search.call_async(search).await.with_context(|| format!("{} failed", provider.key))?;
        // Front ends make links of them.
        let is_page = |source: &Source| {
            ["http://", "https://"].iter().any(|scheme| source.url.starts_with(scheme))
                && !source.url.contains(char::is_control)
        };
        Ok(sources.into_iter().filter(is_page).take(most).collect())
    }
}
