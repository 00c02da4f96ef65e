//! An HTTP server whose routes and middleware are the plugins in a folder: `server FOLDER [ADDRESS]`.

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use server_api::{Request, Response, Route};
use std::time::Duration;
use tenon_runtime::Runtime;
use tenon_runtime::sdk::prelude::*;
use tokio::net::TcpListener;

const MAX_BODY: usize = 1 << 20;

fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let mut args = std::env::args().skip(1);
    let folder = args.next().context("usage: server FOLDER [ADDRESS]")?;
    let address = args.next().unwrap_or("127.0.0.1:8080".into());

    let plugins = Runtime::builder().folder(folder).start()?;
    let app = App { events: plugins.context().clone(), routes: plugins.registry()? };
    tokio::runtime::Runtime::new()?.block_on(app.listen(&address))
}

#[derive(Clone)]
struct App {
    events: Context,
    routes: Registry<Route>,
}

impl App {
    async fn listen(self, address: &str) -> Result<()> {
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        println!("http://{}", listener.local_addr()?);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Accepting fails at once for as long as there are no descriptors left.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let app = self.clone();
            let service = service_fn(move |request| app.clone().answer(request));
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    async fn answer(self, request: hyper::Request<Incoming>) -> Result<hyper::Response<Full<Bytes>>> {
        let Response { status, headers, body } = match read(request).await {
            Some(request) => self.dispatch(request).await.unwrap_or_else(|error| {
                error!("{error:#}");
                Response::text(500, "a plugin failed\n")
            }),
            None => Response::text(400, format!("a body is UTF-8 text of {MAX_BODY} bytes at most\n")),
        };
        let head = hyper::Response::builder().status(status);
        Ok(headers.into_iter().fold(head, |head, (name, value)| head.header(name, value)).body(body.into())?)
    }

    /// A request meets the old build of a plugin or the new one, never neither, and ends on the one that it met.
    async fn dispatch(self, request: Request) -> Result<Response> {
        let Self { events, routes } = self;
        let route = async move |request: Request| match routes.get(&format!("{} {}", request.method, request.path))? {
            Some(route) => route.0.call_async(request).await,
            None => Ok(Response::text(404, "no plugin has this route\n")),
        };
        events.waterfall(&request, route).await
    }
}

async fn read(request: hyper::Request<Incoming>) -> Option<Request> {
    let (head, body) = request.into_parts();
    let body = String::from_utf8(Limited::new(body, MAX_BODY).collect().await.ok()?.to_bytes().into()).ok()?;
    let headers =
        head.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_ref()).into()));
    Some(Request { method: head.method.to_string(), path: head.uri.path().into(), headers: headers.collect(), body })
}
