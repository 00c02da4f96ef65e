//! The weather example, and the commands that show it off.

use crate::server::Server;
use crate::support::*;
use serde_json::{Value, json};
use tenon_tests::checkout;

fn sandbox(config: &str) -> (Sandbox, Server) {
    let (sandbox, service) = (Sandbox::plain(&["weather"]), Server::start());
    let urls = format!("baseUrl: '{0}/forecast', geocodingUrl: '{0}/search'", service.url);
    sandbox.patch(&format!("- {{ id: weather, config: {{ {urls}, {config} }} }}"));
    (sandbox, service)
}

fn place() -> String {
    json!({"results": [{"name": "纽约", "longitude": -74.0, "population": 8}]}).to_string()
}

fn forecast(code: u8) -> String {
    json!({"current": {"temperature_2m": 50.5, "apparent_temperature": null, "weather_code": code}}).to_string()
}

/// The command in the docs that names `patch`, run from the checkout.
fn documented(sandbox: &Sandbox, patch: &str, more: &[&str]) -> std::process::Command {
    let docs = std::fs::read_to_string(checkout().join("docs/agent.md")).unwrap();
    let line = docs.lines().find(|line| line.starts_with("tenon ") && line.contains(patch)).unwrap();
    let readme = std::fs::read_to_string(checkout().join("README.md"));
    readme.iter().for_each(|readme| assert_contains(readme, line.trim_start_matches("tenon")));
    let words = Vec::from_iter(line.split(' ').skip(1).map(|word| word.trim_matches('"')));
    let (task, options) = words.split_last().unwrap();
    let mut command = sandbox.program(TENON);
    command.current_dir(checkout()).args(options).args(more).arg(task);
    // The row names a crate, and cargo needs the user's own folders.
    command.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    command
}

#[test]
fn the_documented_commands_run_a_whole_turn() {
    let (sandbox, service) = (Sandbox::plain(&["weather"]), Server::start());
    let answer = Running::of(documented(&sandbox, "replay.yml", &[]).env_remove("DEEPSEEK_API_KEY")).succeeds();
    assert!(answer.starts_with("[Replayed model and reading, not live]"), "{answer}");
    let results = sandbox.logged("tool/result");
    assert_contains(results[0]["text"].as_str().unwrap(), "<skill_content name=\"weather-briefing\">");
    assert_eq!(results[1]["meta"]["credit"], "replayed, not live");
    assert!(sandbox.model.is_unvisited());

    let urls = format!("- {{ id: weather, config: {{ baseUrl: '{0}/f', geocodingUrl: '{0}/s' }} }}", service.url);
    let urls = sandbox.write("urls.yml", urls);
    let run = Running::of(&mut documented(&sandbox, "live.yml", &["--patch", urls.to_str().unwrap()]));
    let first = sandbox.model.next().call(&[("weather", r#"{"city":"纽约"}"#)]);
    assert_contains(&first.texts()[0], "Never guess a reading.");
    assert_contains(&first.body, "- weather-briefing: ");
    service.next().ok(&place());
    service.next().ok(&forecast(3));
    let second = sandbox.model.next().say("阴");
    assert_eq!(second.last_text(), "纽约: overcast, 50.5°C (Open-Meteo.com, CC BY 4.0)");
    assert!(!second.body.contains("feelsLike"), "meta is not for the model");
    assert_eq!(run.succeeds(), "阴\n");
}

#[test]
fn open_meteo_is_asked_rightly() {
    let (sandbox, service) = sandbox("");
    let run = sandbox.tool(&["weather", r#"{"city":"纽约","unit":"fahrenheit"}"#]);
    assert_contains(&service.next().ok("{}").head, "GET /search?name=%E7%BA%BD%E7%BA%A6&count=20&language=zh ");
    assert_contains(&service.next().ok(&place()).head, "name=%E7%BA%BD%E7%BA%A6%E5%B8%82&");
    let head = service.next().ok(&forecast(81)).head;
    for part in ["GET /forecast?latitude=0&longitude=-74&", "apparent_temperature", "temperature_unit=fahrenheit"] {
        assert_contains(&head, part);
    }
    assert_contains(&run.succeeds(), "moderate rain showers, 50.5°F");
}

#[test]
fn failures_are_told_apart() {
    let (sandbox, service) = sandbox("");
    let ask = || sandbox.tool(&["weather", r#"{"city":"Nowhere"}"#]);
    for (status, body, cause) in [
        ("200 OK", r#"{"generationtime_ms":0.1}"#, "no place called Nowhere"),
        ("429 Too Many", r#"{"error":true,"reason":"Daily limit"}"#, "429 Too Many Requests: Daily limit"),
        ("200 OK", "<html></html>", "no JSON"),
    ] {
        let run = ask();
        service.next().begin(status, body);
        run.fails(1, cause);
    }
    sandbox.tool(&["weather", r#"{"city":" "}"#]).fails(1, "INVALID_ARGS");
    let (sandbox, _silent) = self::sandbox("timeoutMs: 50");
    sandbox.tool(&["weather", r#"{"city":"Oslo"}"#]).fails(1, "TOOL_TIMEOUT");
}

#[test]
fn recorded_readings() {
    let files = ["open-meteo-geocoding.json", "open-meteo-forecast-trimmed.json", "wttr-j1-trimmed.json"];
    let [Some(places), Some(forecast), Some(wttr)] = files.map(recorded) else { return };
    let (sandbox, service) = sandbox("");
    let run = sandbox.tool(&["weather", r#"{"city":"Enschede, Netherlands"}"#]);
    service.next().ok(&places);
    service.next().ok(&forecast);
    assert_contains(&run.succeeds(), "partly cloudy, 17.7°C, feels like 17.6°C, today 8.4 to 20.6°C, wind 3.6 km/h");

    let (sandbox, service) = self::sandbox("provider: wttr");
    for body in [format!("{{\"data\":{wttr}}}"), wttr] {
        let run = sandbox.tool(&["--json", "weather", r#"{"city":"A/b c"}"#]);
        assert_contains(&service.next().ok(&body).head, "GET /forecast/A%2Fb%20c?format=j1 ");
        let meta = serde_json::from_str::<Value>(&run.succeeds()).unwrap()["meta"].clone();
        let shown = ["sky", "temperature", "isDay", "time"].map(|key| meta[key].clone());
        assert_eq!(json!(shown), json!(["overcast", 9.0, false, "2026-04-03T22:37"]));
    }
}
