//! One GET for JSON. The tool's timeout and a cancel both end it, by dropping it.

use tenon_harness::prelude::*;
use tenon_http::{Clients, Url, excerpt, read_head};

const MAX_BODY: usize = 1 << 20;

pub async fn get(clients: &Clients, url: Url) -> Result<Value> {
    let server = url.origin().ascii_serialization();
    let failed = |error: tenon_http::reqwest::Error| {
        anyhow!("cannot reach {server}: {}", Error::from(error.without_url()).root_cause())
    };
    let mut response = clients.get(&url)?.get(url).send().await.map_err(failed)?;
    let (status, body) = (response.status(), read_head(&mut response, MAX_BODY).await.map_err(failed)?);
    let body = String::from_utf8_lossy(&body);
    match serde_json::from_str::<Value>(&body) {
        Ok(json) if status.is_success() => Ok(json),
        Ok(json) => bail!("{server} answered {status}: {}", excerpt(json["reason"].as_str().unwrap_or(&body))),
        Err(_) => bail!("{server} answered {status} and no JSON: {}", excerpt(&body)),
    }
}
