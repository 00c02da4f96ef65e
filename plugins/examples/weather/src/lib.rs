//! The tool `weather`, the skill `weather-briefing`, and a prompt section that points to both.
//!
//! The model gets one line. The whole reading goes to `meta`, for the card in `client.js` to draw.

mod open_meteo;
mod reading;
mod web;
mod wttr;

use reading::{Reading, Unit};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;
use tenon_harness::prelude::*;
use tenon_http::{Clients, Url, parse_url};

const GUIDANCE: &str = "For the weather, load the skill `weather-briefing` and call `weather`. Never guess a reading.";

/// Get the current weather and today's range for a city.
#[derive(Deserialize, JsonSchema)]
struct Query {
    /// The city, in English or Chinese, such as "Paris" or "北京". A country or region may follow after a comma.
    #[schemars(length(min = 1, max = 100))]
    city: String,
    /// The unit of temperatures; by default celsius.
    unit: Option<Unit>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Where readings come from.
    provider: Provider,
    /// The whole URL of Open-Meteo's forecast endpoint, or the root of wttr.in.
    base_url: Option<String>,
    /// The whole URL of Open-Meteo's geocoding endpoint.
    geocoding_url: Option<String>,
    /// How long a call may take; by default 10 seconds.
    timeout_ms: Option<NonZeroU64>,
    /// What the provider `replay` answers with, by city.
    readings: Vec<Reading>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Provider {
    #[default]
    OpenMeteo,
    #[serde(alias = "wttr.in")]
    Wttr,
    Replay,
}

enum Source {
    OpenMeteo { forecast: Url, geocoding: Url },
    Wttr(Url),
    Replay(Vec<Reading>),
}

impl Source {
    fn of(Settings { provider, base_url, geocoding_url, readings, .. }: Settings) -> Result<Self> {
        let url = |key: &str, given: Option<String>, default| {
            parse_url(given.as_deref().unwrap_or(default)).with_context(|| format!("`{key}` is not usable"))
        };
        Ok(match provider {
            Provider::OpenMeteo => Self::OpenMeteo {
                forecast: url("baseUrl", base_url, "https://api.open-meteo.com/v1/forecast")?,
                geocoding: url("geocodingUrl", geocoding_url, "https://geocoding-api.open-meteo.com/v1/search")?,
            },
            Provider::Wttr => Self::Wttr(url("baseUrl", base_url, "https://wttr.in")?),
            Provider::Replay => Self::Replay(readings),
        })
    }

    async fn read(&self, clients: &Clients, city: &str, unit: Unit) -> Result<Reading> {
        match self {
            Self::OpenMeteo { forecast, geocoding } => open_meteo::read(clients, geocoding, forecast, city, unit).await,
            Self::Wttr(root) => wttr::read(clients, root, city, unit).await,
            Self::Replay(readings) => {
                let reading = readings.iter().find(|reading| reading.city.eq_ignore_ascii_case(city)).cloned();
                let reading = reading.with_context(|| format!("there is no reading to replay for {city}"))?;
                Ok(Reading { credit: "replayed, not live".into(), ..reading })
            }
        }
    }
}

#[tenon_sdk::plugin(name = "weather", assets("client.js"))]
fn apply(tools: Tools, skills: Skills, prompt: SystemPrompt, Config(settings): Config<Settings>) -> Result<()> {
    let timeout = Duration::from_millis(settings.timeout_ms.map_or(10_000, NonZeroU64::get));
    let (source, clients) = (Arc::new(Source::of(settings)?), Arc::new(Clients::default()));
    let tool = Tool::new("weather", async move |Query { city, unit }| {
        source.read(&clients, city.trim(), unit.unwrap_or_default()).await
    });
    tools.register(
        tool.validate(|query| if query.city.trim().is_empty() { bail!("the city is empty") } else { Ok(()) })
            .parallel()
            .timeout(timeout)
            .call_card(|query| Card::titled(format!("Weather in {}", query.city)))
            .render(|_, reading| reading.to_string())
            .meta(|_, reading| json!(reading)),
    )?;
    let purpose =
        "How to brief someone on the weather. Use it for questions about weather, what to wear or an umbrella.";
    skills.register(Skill::new("weather-briefing", purpose, include_str!("../briefing.md")))?;
    prompt.section("weather", Section::new(117, GUIDANCE).about_tool("weather"))
}
