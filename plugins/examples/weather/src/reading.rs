//! A reading, whichever service it is from.

use std::fmt;
use tenon_harness::prelude::*;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Celsius,
    Fahrenheit,
}

/// What a card draws.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sky {
    Clear,
    Partly,
    Overcast,
    Fog,
    Rain,
    Snow,
    Storm,
    #[default]
    Unknown,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reading {
    pub city: String,
    pub country: Option<String>,
    /// Local time, such as `2026-10-03T12:30`.
    pub time: Option<String>,
    pub sky: Sky,
    pub description: String,
    pub is_day: Option<bool>,
    pub unit: Unit,
    pub temperature: f64,
    pub feels_like: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Per cent.
    pub humidity: Option<f64>,
    pub wind_kmh: Option<f64>,
    /// Where the wind comes from, in degrees.
    pub wind_direction: Option<f64>,
    #[serde(default)]
    pub credit: String,
}

/// The model's line.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { city, description, temperature, credit, .. } = self;
        let unit = if self.unit == Unit::Celsius { "°C" } else { "°F" };
        let country = self.country.as_ref().map(|country| format!(", {country}")).unwrap_or_default();
        let details = [
            self.feels_like.map(|felt| format!(", feels like {felt}{unit}")),
            self.low.zip(self.high).map(|(low, high)| format!(", today {low} to {high}{unit}")),
            self.wind_kmh.map(|wind| format!(", wind {wind} km/h")),
        ];
        let details = String::from_iter(details.into_iter().flatten());
        write!(f, "{city}{country}: {description}, {temperature}{unit}{details} ({credit})")
    }
}
