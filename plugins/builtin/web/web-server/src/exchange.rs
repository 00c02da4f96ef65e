//! One request: from hyper, through the access rules, to its route, and back.

use crate::access::{Access, SECRET_HEADERS};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use std::collections::BTreeMap;
use std::sync::Arc;
use tenon_harness::http::{Body, Bytes, Request, Response, Route};
use tenon_harness::prelude::*;
use tenon_sdk::Found;
use tenon_sdk::futures_lite::stream;

type Outgoing = hyper::Response<UnsyncBoxBody<hyper::body::Bytes, Error>>;

const MAX_PATH_BYTES: usize = 2048;

/// For each that a route does not set.
const DEFAULT_HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
];

pub struct Server {
    pub access: Arc<Access>,
    pub routes: Registry<Route>,
    pub max_body_bytes: usize,
}

impl Server {
    pub async fn answer(&self, request: hyper::Request<Incoming>) -> Outgoing {
        let mut outgoing = self.dispatch(request).await.and_then(encode).unwrap_or_else(|error| {
            let mut failure = Outgoing::new(whole(format!("{error:#}\n").into()));
            *failure.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
            failure.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
            failure
        });
        for (name, value) in DEFAULT_HEADERS {
            outgoing.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
        outgoing
    }

    async fn dispatch(&self, request: hyper::Request<Incoming>) -> Result<Response> {
        let (head, body) = request.into_parts();
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy().into_owned();
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query = BTreeMap::from_iter(query.into_owned());
        if let Some(answer) = self.access.intercept(&head, &path, query.get("token").map(String::as_str)) {
            return Ok(answer);
        }
        if path.len() > MAX_PATH_BYTES {
            return Ok(Response::error(414, format!("A path may have {MAX_PATH_BYTES} bytes at most.")));
        }
        if path.split(['/', '\\']).any(|segment| matches!(segment, "." | "..")) {
            return Ok(Response::error(400, "A path may not have `.` or `..` as a segment."));
        }
        let Some(body) = self.read(body).await? else {
            let limit = self.max_body_bytes;
            return Ok(Response::error(413, format!("A request's body may have {limit} bytes at most.")));
        };
        let Some(route) = self.find(&path)? else {
            return Ok(Response::error(404, format!("No plugin serves {path}.")));
        };
        if !route.public && !self.access.opens_private_routes(&head) {
            let advice = "This route is private: send the token, or have its plugin mark it with `Route::public`.";
            return Ok(Response::error(401, advice).header("www-authenticate", "Bearer"));
        }
        let method = if head.method == Method::HEAD { Method::GET } else { head.method }.to_string();
        let request = Request { method, path, query, headers: public_headers(&head.headers), body };
        let mut response = route.handle.call_async(request).await?;
        if let Body::Endless(pieces) = response.body {
            let end = stream::once_future(replaced(self.routes.clone(), route.key, route.value.identity));
            let end = end.map(|outcome| outcome.err().map(Err));
            let pieces = stream::or(end, pieces.map(Some).chain(stream::once(None)));
            response.body = Body::Stream(Stream::new(pieces.map_while(|piece| piece)));
        }
        Ok(response)
    }

    /// Nothing if it is too long. One that says so in advance is not waited for.
    async fn read(&self, body: Incoming) -> Result<Option<Bytes>> {
        if body.size_hint().lower() > self.max_body_bytes as u64 {
            return Ok(None);
        }
        match Limited::new(body, self.max_body_bytes).collect().await {
            Ok(collected) => Ok(Some(Bytes(collected.to_bytes().into()))),
            Err(error) if error.is::<LengthLimitError>() => Ok(None),
            Err(error) => bail!("the request's body broke off: {error}"),
        }
    }

    fn find(&self, path: &str) -> Result<Option<Found<Route>>> {
        let prefixes = path.rmatch_indices('/').map(|(slash, _)| format!("{}/*", &path[..slash]));
        [path.to_owned()].into_iter().chain(prefixes).find_map(|key| self.routes.get(&key).transpose()).transpose()
    }
}

/// Waits until another route has `key`, or none.
async fn replaced(routes: Registry<Route>, key: String, identity: u64) -> Result<()> {
    loop {
        let version = routes.entries()?.version();
        if routes.get(&key)?.is_none_or(|route| route.identity != identity) {
            return Ok(());
        }
        routes.changed(version).await?;
    }
}

fn public_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name: &HeaderName| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), Vec::from_iter(values).join(", "))
    };
    headers.keys().filter(|name| !SECRET_HEADERS.contains(&name.as_str())).map(joined).collect()
}

fn whole(bytes: Vec<u8>) -> UnsyncBoxBody<hyper::body::Bytes, Error> {
    Full::from(bytes).map_err(|never| match never {}).boxed_unsync()
}

fn encode(Response { status, headers, body }: Response) -> Result<Outgoing> {
    let body = match body {
        Body::Whole(Bytes(bytes)) => whole(bytes),
        Body::Stream(pieces) | Body::Endless(pieces) => {
            StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece?.0.into())))).boxed_unsync()
        }
    };
    let head = hyper::Response::builder().status(status);
    let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
    head.body(body).context("the route's status or one of its headers is not valid")
}
