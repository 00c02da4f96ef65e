//! The host's side: a thread for each connection, and none awake while there is none.

use super::transport::Stream;
use super::{Endpoint, Envelope, Reply, Request, VERSION, directory, receive, send};
use crate::builds::Builds;
use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use std::io::{self, BufReader};
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use tenon_runtime::Runtime;

/// Accepting fails at once for as long as there are no descriptors left.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Answers requests for the rest of the process's life.
pub fn serve(mut endpoint: Endpoint, runtime: Arc<Runtime>, builds: Builds) -> Result<Endpoint> {
    let (accept, home) = (endpoint.listener.take().context("it is served already")?, endpoint.home.clone());
    thread::Builder::new().name("tenon-control".into()).spawn(move || {
        // Listing them clears away the dead ones.
        drop(directory::hosts(&home));
        loop {
            let (runtime, builds) = (runtime.clone(), builds.clone());
            let attended = accept().and_then(|arrival| {
                let attend = move || arrival().map(|stream| converse(stream, &runtime, &builds));
                thread::Builder::new().name("tenon-request".into()).spawn(attend)
            });
            if attended.is_err() {
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    })?;
    Ok(endpoint)
}

fn converse(mut stream: Stream, runtime: &Runtime, builds: &Builds) {
    let outcome = read_request(&mut stream).and_then(|request| {
        let hung_up = hang_up(stream.duplicate()?)?;
        let mut unsent = Ok(());
        let on_item = |item| {
            unsent = send(&mut stream, &Reply::Item(item));
            unsent.is_ok()
        };
        let result = tenon_sdk::block_on(futures_lite::future::or(answer(request, runtime, builds, on_item), hung_up))?;
        unsent.and_then(|()| send(&mut stream, &Reply::Done(result)))
    });
    if let Err(error) = outcome {
        drop(send(&mut stream, &Reply::Failed(format!("{error:#}"))));
    }
}

fn read_request(stream: &mut Stream) -> Result<Request> {
    let line = receive(&mut BufReader::new(stream))?;
    let Envelope::<IgnoredAny> { version, .. } = serde_json::from_slice(&line).context("that is no request")?;
    ensure!(version == VERSION, "this host speaks version {VERSION} of the protocol, not {version}; restart it");
    let envelope: Envelope<Request> = serde_json::from_slice(&line).context("this host does not know that request")?;
    Ok(envelope.request)
}

/// Fails when the client has gone.
fn hang_up(mut stream: Stream) -> io::Result<impl Future<Output = Result<Option<String>>>> {
    let (connected, gone) = tokio::sync::oneshot::channel::<()>();
    let listen = move || (io::copy(&mut stream, &mut io::sink()), drop(connected));
    thread::Builder::new().name("tenon-hang-up".into()).spawn(listen)?;
    Ok(async {
        let _ = gone.await;
        bail!("the client hung up")
    })
}

/// Gives the result as JSON, or passes a stream's items to `on_item` for as long as that returns `true`.
async fn answer(
    request: Request,
    runtime: &Runtime,
    builds: &Builds,
    on_item: impl FnMut(String) -> bool,
) -> Result<Option<String>> {
    match request {
        Request::Call { service, method, args } => runtime.call_json(&service, &method, &args, on_item).await,
        Request::Rescan => {
            builds.catch_up();
            Ok(Some(serde_json::to_string(&runtime.rescan())?))
        }
        Request::Status => Ok(Some(serde_json::to_string(&runtime.status())?)),
    }
}
