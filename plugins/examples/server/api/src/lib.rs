//! What the server and its plugins agree on.

use tenon_sdk::prelude::*;

/// A request. Middleware intercepts it, and its route runs innermost.
#[derive(Serialize, Deserialize, Event)]
#[event(name = "server/request", waterfall = Response)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: vec![("content-type".into(), "text/plain; charset=utf-8".into())], body: body.into() }
    }
}

/// A route. Its key is a method and a path, such as `GET /hello`.
#[derive(Serialize, Deserialize, Entry)]
#[entry(registry = "server/routes")]
pub struct Route(pub Callback<Request, Response>);
