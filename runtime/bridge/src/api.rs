//! The methods of the handles that the host makes. `docs/abi.md` is their reference.

mod context;
mod entry;
mod json;
pub mod remote;
mod route;

pub(crate) use context::PluginContext;
pub use json::call_service_json;
pub(crate) use route::Route;

use crate::hazard::Hold;
use std::task::{Poll, Waker};
use tenon_kernel::{Callable, Fault, FaultKind, Handle, Request, Step, Work, did_you_mean};

fn unknown_method(handle: &str, method: &str, known: &[&str]) -> Fault {
    let near = did_you_mean(method, known.iter().copied());
    Fault::new(FaultKind::UnknownMethod, format!("{handle} has no method `{method}`{near}"))
}

/// Starts a call with what the kernel gave for it, unless that held or refused it.
fn once_admitted<T>(admission: Poll<Result<T, Fault>>, start: impl FnOnce(T) -> Step) -> Step {
    match admission {
        Poll::Pending => Step::Held,
        Poll::Ready(admitted) => admitted.map_or_else(|fault| Step::Done(Err(fault)), start),
    }
}

/// Keeps `hold` until the call that `start` starts has ended.
fn holding(hold: Hold, start: impl FnOnce() -> Step) -> Step {
    match hold.during(start) {
        Step::Running(rest) => {
            // In this order, so that the call is cancelled before its fiber is let go of.
            let mut running = (rest, hold.suspend(), hold);
            Step::Running(Box::pin(std::future::poll_fn(move |cx| {
                let (rest, _, hold) = &mut running;
                hold.during(|| rest.as_mut().poll(cx))
            })))
        }
        step => step,
    }
}

/// Someone else's handle, registered by a plugin. The kernel keeps only the registrant running, so this asks the owner.
struct Borrowed(Handle);

impl Callable for Borrowed {
    fn call(&self, request: &Request<'_>, waker: &Waker) -> Step {
        let Some(owner) = self.0.owner() else { return self.0.call(request, waker) };
        let call = |lease| holding(Hold::Lease(lease), || self.0.call(request, waker));
        once_admitted(owner.admit(Work::Callback, waker), call)
    }
}
