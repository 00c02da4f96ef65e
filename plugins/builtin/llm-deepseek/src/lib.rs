//! A model adapter for DeepSeek and any server that speaks OpenAI's chat completions.

mod decode;
mod encode;
mod exchange;
mod failure;

use exchange::Endpoint;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::llm::{Adapter, Model, Request};
use tenon_harness::prelude::*;
use tenon_harness::transcript::Transcripts;

const URL_VARIABLE: &str = "DEEPSEEK_BASE_URL";
const DEEPSEEK_URL: &str = "https://api.deepseek.com";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The name that `llm` knows this row by.
    provider: String,
    /// What comes before `/chat/completions`; by default `$DEEPSEEK_BASE_URL`, or DeepSeek's.
    #[serde(alias = "baseURL")]
    base_url: Option<String>,
    /// The name of the secret that is the key.
    api_key_env: String,
    /// Whether a request fails without a key. A local server may want none.
    require_key: bool,
    /// The models on offer. The first is the default.
    models: Vec<String>,
    /// How many tokens they can read.
    context_window: u64,
    /// Whether reasoning is sent back. DeepSeek needs that, and a few servers refuse it.
    send_reasoning: bool,
    /// How long the server may be silent.
    idle_timeout_ms: NonZeroU64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            provider: "deepseek".into(),
            base_url: None,
            api_key_env: "DEEPSEEK_API_KEY".into(),
            require_key: true,
            models: vec!["deepseek-flash".into(), "deepseek-v4-pro".into()],
            context_window: 1_000_000,
            send_reasoning: true,
            idle_timeout_ms: const { NonZeroU64::new(300_000).unwrap() },
        }
    }
}

#[tenon_sdk::plugin(name = "llm-deepseek")]
fn apply(llm: Llm, sessions: Sessions, credentials: Credentials, Config(settings): Config<Settings>) -> Result<()> {
    let Settings { provider, base_url, api_key_env, context_window, .. } = settings;
    let is_name = api_key_env.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(
        is_name && !api_key_env.is_empty(),
        "`apiKeyEnv` names a secret, such as OPENAI_API_KEY; it is not the key"
    );
    // From the process's own environment only: a `.env` must not decide where the key goes.
    let (origin, base) = match (base_url, std::env::var(URL_VARIABLE)) {
        (Some(url), _) => ("`baseUrl`", url),
        (None, Ok(url)) if !url.trim().is_empty() => (URL_VARIABLE, url),
        _ => ("", DEEPSEEK_URL.into()),
    };
    let mut url = tenon_http::parse_url(&base).with_context(|| format!("{origin} is not usable"))?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&format!("{path}/chat/completions"));

    let secret = settings.require_key.then(|| api_key_env.clone());
    let endpoint = Arc::new(Endpoint {
        url,
        clients: tenon_http::Clients::default(),
        credentials,
        key_name: api_key_env,
        require_key: settings.require_key,
        idle: Duration::from_millis(settings.idle_timeout_ms.get()),
    });
    let transcripts = Transcripts::new(sessions);
    let stream = Callback::new(move |request: Request| {
        let messages =
            transcripts.fold(&request, |bytes, message| encode::message(bytes, message, settings.send_reasoning))?;
        Ok(endpoint.clone().exchange(encode::body(&request.header, &messages)))
    });
    let model = |id| Model { provider: provider.clone(), id, context_window: Some(context_window) };
    llm.register(&provider, Adapter { models: settings.models.into_iter().map(model).collect(), secret, stream })
}
