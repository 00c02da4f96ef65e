//! Readings from Open-Meteo.

use crate::reading::{Reading, Sky, Unit};
use crate::web;
use tenon_harness::prelude::*;
use tenon_http::{Clients, Url};

const CURRENT: &str =
    "temperature_2m,apparent_temperature,relative_humidity_2m,is_day,weather_code,wind_speed_10m,wind_direction_10m";

/// Fields that are empty or zero are left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    name: String,
    latitude: f64,
    longitude: f64,
    country: Option<String>,
    country_code: Option<String>,
    admin1: Option<String>,
    population: u64,
}

impl Place {
    fn is_in(&self, area: &str) -> bool {
        let (area, names) = (area.to_lowercase(), [&self.country, &self.admin1].into_iter().flatten());
        self.country_code.as_ref().is_some_and(|code| code.eq_ignore_ascii_case(&area))
            || names.map(|name| name.to_lowercase()).any(|name| name.starts_with(&area) || name.ends_with(&area))
    }
}

async fn locate(clients: &Clients, endpoint: &Url, query: &str) -> Result<Place> {
    let (city, area) = query.split_once([',', '，']).map_or((query, ""), |(city, area)| (city.trim(), area.trim()));
    // Only the language that is asked for is searched. Two characters must match exactly, and names differ in
    // whether they are listed with the word for "city".
    let (language, names) = if city.chars().any(|character| ('\u{4e00}'..='\u{9fff}').contains(&character)) {
        ("zh", vec![city.into(), city.strip_suffix('市').map_or_else(|| format!("{city}市"), Into::into)])
    } else {
        ("en", vec![city.to_owned()])
    };
    let mut places = Vec::new();
    for name in names {
        let mut url = endpoint.clone();
        url.query_pairs_mut().extend_pairs([("name", &*name), ("count", "20"), ("language", language)]);
        let found = Option::<Vec<Place>>::deserialize(&web::get(clients, url).await?["results"])?;
        places.extend(found.into_iter().flatten().filter(|place| area.is_empty() || place.is_in(area)));
        // A namesake with no population is a hamlet, so the other spelling is worth a try.
        if places.iter().any(|place: &Place| place.population > 0) {
            break;
        }
    }
    let best = places.into_iter().min_by_key(|place| place.population == 0);
    best.with_context(|| format!("no place called {query} was found; try its English name alone"))
}

pub async fn read(clients: &Clients, geocoding: &Url, forecast: &Url, city: &str, unit: Unit) -> Result<Reading> {
    let (place, mut url) = (locate(clients, geocoding, city).await?, forecast.clone());
    url.query_pairs_mut().extend_pairs([
        ("latitude", &*place.latitude.to_string()),
        ("longitude", &place.longitude.to_string()),
        ("current", CURRENT),
        ("daily", "temperature_2m_max,temperature_2m_min"),
        ("timezone", "auto"),
        ("forecast_days", "1"),
        ("temperature_unit", if unit == Unit::Celsius { "celsius" } else { "fahrenheit" }),
    ]);
    let reply = web::get(clients, url).await?;
    let (now, today) = (&reply["current"], &reply["daily"]);
    let (sky, description) = now["weather_code"].as_u64().map_or(UNKNOWN, condition);
    Ok(Reading {
        city: place.name,
        country: place.country,
        time: now["time"].as_str().map(Into::into),
        sky,
        description: description.into(),
        is_day: now["is_day"].as_u64().map(|is_day| is_day == 1),
        unit,
        temperature: now["temperature_2m"].as_f64().context("the forecast has no temperature")?,
        feels_like: now["apparent_temperature"].as_f64(),
        low: today["temperature_2m_min"][0].as_f64(),
        high: today["temperature_2m_max"][0].as_f64(),
        humidity: now["relative_humidity_2m"].as_f64(),
        wind_kmh: now["wind_speed_10m"].as_f64(),
        wind_direction: now["wind_direction_10m"].as_f64(),
        credit: "Open-Meteo.com, CC BY 4.0".into(),
    })
}

const UNKNOWN: (Sky, &str) = (Sky::Unknown, "unknown conditions");

/// What a WMO code means.
fn condition(code: u64) -> (Sky, &'static str) {
    match code {
        0 => (Sky::Clear, "clear"),
        1 => (Sky::Clear, "mainly clear"),
        2 => (Sky::Partly, "partly cloudy"),
        3 => (Sky::Overcast, "overcast"),
        45 => (Sky::Fog, "fog"),
        48 => (Sky::Fog, "rime fog"),
        51 => (Sky::Rain, "light drizzle"),
        53 => (Sky::Rain, "moderate drizzle"),
        55 => (Sky::Rain, "dense drizzle"),
        56 => (Sky::Rain, "light freezing drizzle"),
        57 => (Sky::Rain, "dense freezing drizzle"),
        61 => (Sky::Rain, "slight rain"),
        63 => (Sky::Rain, "moderate rain"),
        65 => (Sky::Rain, "heavy rain"),
        66 => (Sky::Rain, "light freezing rain"),
        67 => (Sky::Rain, "heavy freezing rain"),
        71 => (Sky::Snow, "slight snow"),
        73 => (Sky::Snow, "moderate snow"),
        75 => (Sky::Snow, "heavy snow"),
        77 => (Sky::Snow, "snow grains"),
        80 => (Sky::Rain, "slight rain showers"),
        81 => (Sky::Rain, "moderate rain showers"),
        82 => (Sky::Rain, "violent rain showers"),
        85 => (Sky::Snow, "slight snow showers"),
        86 => (Sky::Snow, "heavy snow showers"),
        95 => (Sky::Storm, "thunderstorm"),
        // The server derives this one even where it has no data on hail.
        96 => (Sky::Storm, "thunderstorm, possibly with hail"),
        97 => (Sky::Storm, "heavy thunderstorm"),
        99 => (Sky::Storm, "thunderstorm with heavy hail"),
        _ => UNKNOWN,
    }
}
