//! Searching the web.

use tenon_sdk::Service;
use tenon_sdk::prelude::*;

/// Sends each search to the configured provider, or to the only one that is set up.
#[tenon_sdk::service(name = "web", rebindable)]
pub trait WebService {
    /// The best sources first.
    async fn search(&self, search: Search) -> Result<Vec<Source>>;
}

impl Web {
    /// Adds a search engine.
    pub fn register_provider(&self, name: &str, provider: SearchProvider) -> Result<()> {
        self.context().registry()?.add(name, provider).map(drop)
    }
}

/// A search engine. Its key is its name.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "web/search-providers")]
pub struct SearchProvider {
    /// What the user has yet to do before it works, if anything. It uses no network.
    pub missing: Callback<(), Option<String>>,
    /// Searches. It may give more sources than were asked for.
    pub search: Callback<Search, Vec<Source>>,
}

/// One search.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The words.
    pub query: String,
    /// The most sources that are wanted.
    pub max_results: usize,
}

/// A page that was found. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    /// Its `http` or `https` address.
    pub url: String,
    /// Its title.
    pub title: String,
    /// An excerpt.
    pub snippet: String,
    /// Its date, as the provider gives it.
    pub published_at: String,
}
