//! An HTTP client for plugins that starts quickly, and a reader of server-sent events.
//!
//! ```
//! use tenon_http::{Clients, excerpt, fetch, parse_url};
//!
//! async fn forecast(clients: &Clients, base_url: &str, city: &str) -> anyhow::Result<String> {
//!     let url = parse_url(base_url)?;
//!     let (status, body) = fetch(clients.get(&url)?.get(url).query(&[("city", city)])).await?;
//!     anyhow::ensure!(status.is_success(), "the server answered {status}: {}", excerpt(&body));
//!     Ok(body)
//! }
//! ```

mod sse;

pub use reqwest::{self, Url};
pub use sse::EventReader;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::{Client, RequestBuilder, Response, StatusCode, redirect};
use std::net::IpAddr;
use std::sync::OnceLock;

/// Clients that are made when first needed, since loading the root certificates takes milliseconds.
///
/// They follow no redirect, so that a key goes only where it was meant to, and use no proxy for this machine.
/// They trust the system's root certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`, and Mozilla's.
#[derive(Default)]
pub struct Clients([[OnceLock<Client>; 2]; 2]);

impl Clients {
    /// The client for `url`.
    pub fn get(&self, url: &Url) -> Result<&Client> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        // Servers print `0.0.0.0` as their address.
        let is_local =
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified());
        let is_secure = url.scheme() == "https";
        let slot = &self.0[usize::from(is_secure)][usize::from(is_local)];
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let builder = Client::builder()
            .tls_built_in_root_certs(is_secure)
            .redirect(redirect::Policy::none())
            .user_agent(concat!("tenon/", env!("CARGO_PKG_VERSION")));
        let client = if is_local { builder.no_proxy() } else { builder }.build().context("cannot set up HTTP")?;
        Ok(slot.get_or_init(|| client))
    }
}

/// Parses an `http` or `https` URL. The error does not repeat the text, which may hold a password.
pub fn parse_url(text: &str) -> Result<Url> {
    const EXPECTED: &str = "expected a URL that starts with http:// or https://";
    let url = Url::parse(text.trim()).context(EXPECTED)?;
    ensure!(matches!(url.scheme(), "http" | "https"), EXPECTED);
    Ok(url)
}

/// The URL that a config's `baseUrl` names, or else `variable`. That is read from the process's own environment only,
/// since a `.env` must not decide where a key or a query goes.
pub fn configured_url(base_url: Option<&str>, variable: &str) -> Result<Option<Url>> {
    let from_environment = std::env::var(variable).ok().filter(|url| !url.trim().is_empty());
    let origin = if base_url.is_some() { "`baseUrl`" } else { variable };
    base_url
        .or(from_environment.as_deref())
        .map(parse_url)
        .transpose()
        .with_context(|| format!("{origin} is not usable"))
}

/// `base` with `path` added, without repeating that or its leading `/v1`.
pub fn with_path(mut base: Url, path: &str) -> Url {
    let start = base.path().trim_end_matches('/').trim_end_matches(path);
    let start = if path.starts_with("/v1/") { start.trim_end_matches("/v1") } else { start };
    base.set_path(&format!("{start}{path}"));
    base
}

/// Sends `request`, and gives the status and the text of a reply of up to 8 MiB. An error names only the origin.
pub async fn fetch(request: RequestBuilder) -> Result<(StatusCode, String)> {
    const MAX_MIB: usize = 8;
    let (client, request) = request.build_split();
    let request = request.map_err(reqwest::Error::without_url)?;
    let server = request.url().origin().ascii_serialization();
    let failed = |error| anyhow!(connection_failure(&server, error));
    let mut response = client.execute(request).await.map_err(failed)?;
    let body = read_head(&mut response, (MAX_MIB << 20) + 1).await.map_err(failed)?;
    ensure!(body.len() <= MAX_MIB << 20, "{server} sent more than {MAX_MIB} MiB");
    Ok((response.status(), String::from_utf8_lossy(&body).trim_start_matches('\u{feff}').into()))
}

/// Why a connection to the origin `server` failed, without the rest of its URL.
pub fn connection_failure(server: &str, error: reqwest::Error) -> String {
    let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
    let advice = if cause.contains("UnknownIssuer") { "; to trust its issuer, set SSL_CERT_FILE" } else { "" };
    format!("the connection to {server} failed: {cause}{advice}")
}

/// The first `limit` bytes of a body.
pub async fn read_head(response: &mut Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Some(bytes) = response.chunk().await?
    {
        body.extend_from_slice(&bytes[..bytes.len().min(limit - body.len())]);
    }
    Ok(body)
}

/// A body as one short line for an error message. Of an HTML page, that is its title.
pub fn excerpt(body: &str) -> String {
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let text = match title {
        Some((title, _)) => format!("an HTML page titled {:?}", title.trim()),
        None if body.trim_start().starts_with('<') => "an HTML page".into(),
        None if body.trim().is_empty() => "an empty body".into(),
        None => Vec::from_iter(body.split_whitespace()).join(" "),
    };
    text.chars().filter(|character| !character.is_control()).take(400).collect()
}
