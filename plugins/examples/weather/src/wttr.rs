//! Readings from wttr.in, where every number is a string.

use crate::reading::{Reading, Sky, Unit};
use crate::web;
use tenon_harness::prelude::*;
use tenon_http::{Clients, Url};

pub async fn read(clients: &Clients, root: &Url, city: &str, unit: Unit) -> Result<Reading> {
    let mut url = root.clone();
    url.path_segments_mut().map_err(|()| anyhow!("`baseUrl` has no path"))?.pop_if_empty().push(city);
    url.query_pairs_mut().append_pair("format", "j1");
    let reply = web::get(clients, url).await?;
    // For a while the service wrapped its replies.
    let reply = reply.get("data").unwrap_or(&reply);
    let (now, today) = (&reply["current_condition"][0], &reply["weather"][0]);
    let number = |value: &Value| value.as_str()?.parse::<f64>().ok().filter(|number| number.is_finite());
    let text = |list: &Value| list[0]["value"].as_str().map(|text| text.trim().to_owned());
    let degrees =
        |of: &Value, key: &str| number(&of[format!("{key}{}", if unit == Unit::Celsius { 'C' } else { 'F' })]);
    let observed = now["localObsDateTime"].as_str().and_then(|stamp| stamp.split_once(' '));
    let clock = observed.and_then(|(_, time)| minutes(time));
    let [sunrise, sunset] = ["sunrise", "sunset"].map(|key| today["astronomy"][0][key].as_str().and_then(minutes));
    Ok(Reading {
        city: city.into(),
        country: text(&reply["nearest_area"][0]["country"]),
        time: observed.zip(clock).map(|((date, _), clock)| format!("{date}T{:02}:{:02}", clock / 60, clock % 60)),
        sky: number(&now["weatherCode"]).map_or(Sky::Unknown, |code| sky(code as u32)),
        description: text(&now["weatherDesc"]).unwrap_or("unknown conditions".into()).to_lowercase(),
        is_day: clock.zip(sunrise.zip(sunset)).map(|(clock, (sunrise, sunset))| (sunrise..sunset).contains(&clock)),
        unit,
        temperature: degrees(now, "temp_").with_context(|| format!("wttr.in has no reading for {city}"))?,
        feels_like: degrees(now, "FeelsLike"),
        low: degrees(today, "mintemp"),
        high: degrees(today, "maxtemp"),
        humidity: number(&now["humidity"]),
        wind_kmh: number(&now["windspeedKmph"]),
        wind_direction: number(&now["winddirDegree"]),
        credit: "wttr.in".into(),
    })
}

/// Minutes since midnight, of a time such as `10:37 PM`.
fn minutes(time: &str) -> Option<u32> {
    let ((hour, minute), half) = time.split_once(' ').and_then(|(clock, half)| Some((clock.split_once(':')?, half)))?;
    let hour = u32::from(hour.parse::<u8>().ok()?) % 12 + if half == "PM" { 12 } else { 0 };
    Some(hour * 60 + u32::from(minute.parse::<u8>().ok()?))
}

/// These codes are World Weather Online's.
fn sky(code: u32) -> Sky {
    match code {
        113 => Sky::Clear,
        116 => Sky::Partly,
        119 | 122 => Sky::Overcast,
        143 | 248 | 260 => Sky::Fog,
        176 | 185 | 263 | 266 | 281 | 284 | 293..=314 | 353 | 356 | 359 => Sky::Rain,
        179 | 182 | 227 | 230 | 317..=350 | 362..=377 => Sky::Snow,
        200 | 386 | 389 | 392 | 395 => Sky::Storm,
        _ => Sky::Unknown,
    }
}
