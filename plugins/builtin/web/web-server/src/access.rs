//! Who may ask.
//!
//! A program sends the token. A browser trades it for a cookie and a key. Browsers send a cookie to every port of a
//! host, so any other local server that the user visits learns it. It therefore only opens routes that are
//! public; all others, `/api` and whatever is no `GET` also need the key, which the page keeps in storage that is bound to its port.

use blake3::Hash;
use hyper::http::request::Parts;
use hyper::{Method, header};
use parking_lot::Mutex;
use tenon_harness::http::Response;
use tenon_harness::prelude::*;
use tokio::sync::oneshot;

const KEY_HEADER: &str = "tenon-key";
/// Routes never see these.
pub const SECRET_HEADERS: [&str; 3] = ["authorization", "cookie", KEY_HEADER];

const LOOPBACK_NAMES: [&str; 2] = ["127.0.0.1", "localhost"];

/// Secrets are compared as hashes, which takes constant time.
pub struct Access {
    port: u16,
    token: Hash,
    cookie: Hash,
    key: Hash,
    ticket: Mutex<Option<(Hash, oneshot::Sender<()>)>>,
}

/// 128 random bits, in hex.
pub fn random() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gave no random numbers: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn hash(secret: &str) -> Hash {
    blake3::hash(secret.as_bytes())
}

fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Access {
    pub fn new(token: &str, port: u16) -> Self {
        let derive = |purpose| Hash::from(blake3::derive_key(purpose, token.as_bytes()));
        let (cookie, key) = (derive("tenon web cookie"), derive("tenon web key"));
        Self { port, token: hash(token), cookie, key, ticket: Mutex::default() }
    }

    /// The address that signs a browser in.
    pub fn address(&self, secret: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("token", secret).finish();
        format!("http://127.0.0.1:{}/?{query}", self.port)
    }

    /// An address that works once, and only while the receiver, which hears of its use, is kept.
    pub fn ticket(&self) -> Result<(String, oneshot::Receiver<()>)> {
        let (ticket, (sender, used)) = (random()?, oneshot::channel());
        *self.ticket.lock() = Some((hash(&ticket), sender));
        Ok((self.address(&ticket), used))
    }

    /// The answer to a request that is not to reach a route: a refusal, or a browser's sign-in.
    pub fn intercept(&self, request: &Parts, path: &str, offered_token: Option<&str>) -> Option<Response> {
        // The port is left open, so that a forwarded one works. A name that somebody else's DNS controls is not.
        let host = header(request, "host").unwrap_or_default();
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        if !LOOPBACK_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)) {
            return Some(Response::error(403, "The Host header must be 127.0.0.1 or localhost."));
        }
        if header(request, "origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Some(Response::error(403, "Requests from another origin are refused."));
        }
        let is_foreign = header(request, "sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
        let is_read = matches!(request.method, Method::GET | Method::HEAD);
        if let Some(offered) = offered_token.filter(|_| is_read && path == "/") {
            return Some(self.sign_in(offered, is_foreign));
        }
        if is_foreign {
            return Some(Response::error(403, "Requests from another site are refused. Type the address in yourself."));
        }
        let may_be_public = is_read && path != "/api" && !path.starts_with("/api/");
        let is_admitted = self.opens_private_routes(request) || (may_be_public && self.has_cookie(request));
        (!is_admitted).then(unauthorised)
    }

    pub fn opens_private_routes(&self, request: &Parts) -> bool {
        let has_key =
            header(request, KEY_HEADER).is_some_and(|key| Hash::from_hex(key).is_ok_and(|key| key == self.key));
        self.has_token(request) || (has_key && self.has_cookie(request))
    }

    fn has_token(&self, request: &Parts) -> bool {
        let credentials = header(request, "authorization").and_then(|value| value.split_once(' '));
        credentials
            .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && hash(token.trim()) == self.token)
    }

    /// Named after the port, so that two hosts do not sign each other's pages out.
    fn cookie_name(&self) -> String {
        format!("tenon-{}", self.port)
    }

    fn has_cookie(&self, request: &Parts) -> bool {
        let prefix = self.cookie_name() + "=";
        // Other programs' cookies come along, and need not be text.
        let cookies =
            request.headers.get_all(header::COOKIE).iter().flat_map(|all| all.as_bytes().split(|byte| *byte == b';'));
        cookies
            .filter_map(|cookie| cookie.trim_ascii().strip_prefix(prefix.as_bytes()))
            .any(|value| Hash::from_hex(value).is_ok_and(|value| value == self.cookie))
    }

    fn sign_in(&self, offered: &str, is_foreign: bool) -> Response {
        let offered = hash(offered);
        let ticket = self.ticket.lock().take_if(|(ticket, _)| *ticket == offered);
        if offered != self.token && ticket.is_none_or(|(_, used)| used.send(()).is_err()) {
            return unauthorised();
        }
        let page = format!("/#key={}", self.key);
        // A redirect would count as coming from the site with the link, and so go without the cookie.
        let onward = match is_foreign {
            true => Response::bytes("text/html", "<!doctype html>").header("refresh", format!("0; url={page}")),
            false => Response::empty(303).header("location", page),
        };
        onward
            .header("set-cookie", format!("{}={}; Path=/; HttpOnly; SameSite=Strict", self.cookie_name(), self.cookie))
    }
}

fn unauthorised() -> Response {
    let advice = "Open the address that Tenon printed when it started. A program sends that address's token as \
        `Authorization: Bearer TOKEN`.";
    Response::error(401, advice).header("www-authenticate", "Bearer")
}
