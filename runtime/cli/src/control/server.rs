//! The host's side: a thread for each connection, and none awake while there is none.

use super::transport::Stream;
use super::{Endpoint, Envelope, Reply, Request, VERSION, directory, receive, send};
use crate::builds::Builds;
use anyhow::{Context, Result, bail, ensure};
use futures_lite::future;
use serde::de::IgnoredAny;
use std::io::{self, BufReader};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;
use tenon_runtime::Runtime;

/// Accepting fails at once for as long as there are no descriptors left.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// A client that has been suspended must not keep the host from following its files.
const LONGEST_HOLD: Duration = Duration::from_secs(10);

/// The runtime once it has booted, or `None` if it has failed to.
type Booted = OnceLock<Option<Arc<Runtime>>>;

/// Answers requests for the rest of the process's life. All but pings wait for the boot.
pub struct Server {
    endpoint: Endpoint,
    booted: Arc<Booted>,
}

impl Server {
    pub fn start(mut endpoint: Endpoint, builds: Builds) -> Result<Self> {
        let accept = endpoint.listener.take().context("it is served already")?;
        let server = Self { endpoint, booted: Arc::default() };
        let (home, booted) = (server.endpoint.home.clone(), server.booted.clone());
        thread::Builder::new().name("tenon-control".into()).spawn(move || {
            // Listing them clears away the dead ones.
            drop(directory::hosts(&home));
            while !matches!(booted.get(), Some(None)) {
                let (booted, builds) = (booted.clone(), builds.clone());
                let attended = accept().and_then(|arrival| {
                    let attend = move || arrival().map(|stream| converse(stream, &booted, &builds));
                    thread::Builder::new().name("tenon-request".into()).spawn(attend)
                });
                if attended.is_err() {
                    thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        })?;
        Ok(server)
    }

    /// Lets the requests through.
    pub fn serve(&self, runtime: Arc<Runtime>) {
        let _ = self.booted.set(Some(runtime));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `tenon dev` lives on after a failed boot. A connection wakes the thread that accepts, which then ends.
        if self.booted.set(None).is_ok() {
            drop(self.endpoint.record.connect());
        }
    }
}

fn converse(mut stream: Stream, booted: &Booted, builds: &Builds) {
    let outcome = read_request(&mut stream).and_then(|request| answer(request, &mut stream, booted, builds));
    if let Err(error) = outcome.and_then(|result| send(&mut stream, &Reply::Done(result))) {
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

/// Gives the result as JSON, or sends a stream's items.
fn answer(request: Request, stream: &mut Stream, booted: &Booted, builds: &Builds) -> Result<Option<String>> {
    let runtime = || booted.wait().as_deref().context("the host did not boot");
    Ok(Some(match request {
        Request::Ping => return Ok(None),
        Request::Call { service, method, args } => return call(&service, &method, &args, stream, runtime()?),
        Request::Status => serde_json::to_string(&runtime()?.status())?,
        Request::Rescan => {
            let runtime = runtime()?;
            builds.catch_up();
            serde_json::to_string(&runtime.rescan())?
        }
        Request::Hold => {
            let ((connected, gone), mut client) = (mpsc::channel::<()>(), stream.duplicate()?);
            drop_on_hang_up(stream, connected)?;
            serde_json::to_string(&runtime()?.rescan_after(move || {
                let _ = send(&mut client, &Reply::Item("null".into())).map(|()| gone.recv_timeout(LONGEST_HOLD));
            }))?
        }
    }))
}

fn call(service: &str, method: &str, args: &str, stream: &mut Stream, runtime: &Runtime) -> Result<Option<String>> {
    let (connected, gone) = tokio::sync::oneshot::channel::<()>();
    drop_on_hang_up(stream, connected)?;
    let hung_up = async {
        let _ = gone.await;
        bail!("the client hung up")
    };
    let mut sent = Ok(());
    let on_item = |item| {
        sent = send(stream, &Reply::Item(item));
        sent.is_ok()
    };
    let result = tenon_sdk::block_on(future::or(runtime.call_json(service, method, args, on_item), hung_up))?;
    sent.map(|()| result)
}

fn drop_on_hang_up(stream: &Stream, token: impl Send + 'static) -> io::Result<()> {
    let mut stream = stream.duplicate()?;
    let listen = move || (io::copy(&mut stream, &mut io::sink()), drop(token));
    thread::Builder::new().name("tenon-hang-up".into()).spawn(listen).map(drop)
}
