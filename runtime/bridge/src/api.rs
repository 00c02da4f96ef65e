//! The methods of the handles that the host makes. `docs/abi.md` is their reference.

mod context;
pub mod remote;
mod route;

pub(crate) use context::PluginContext;
pub(crate) use route::Route;

use crate::codec;
use crate::hazard::Hold;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use tenon_kernel::{Callable, Context, Fault, FaultKind, Handle, Request, Step, Value, Work, did_you_mean, invoke};

fn unknown_method(handle: &str, method: &str, known: &[&str]) -> Fault {
    let near = did_you_mean(method, known.iter().copied());
    Fault::new(FaultKind::UnknownMethod, format!("{handle} has no method `{method}`{near}"))
}

/// Keeps `hold` until the call that `start` starts has ended.
fn holding(hold: Hold, start: impl FnOnce() -> Step) -> Step {
    match hold.during(start) {
        Step::Running(rest) => {
            // In this order, so that the call is cancelled before its fiber is let go of.
            let mut running = (rest, hold);
            Step::Running(Box::pin(std::future::poll_fn(move |cx| {
                let (rest, hold) = &mut running;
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
        match self
            .0
            .owner()
            .map_or(Poll::Ready(Ok(Hold::Nothing)), |owner| owner.admit(Work::Callback, waker).map_ok(Hold::Lease))
        {
            Poll::Pending => Step::Held,
            Poll::Ready(Err(fault)) => Step::Done(Err(fault)),
            Poll::Ready(Ok(hold)) => holding(hold, || self.0.call(request, waker)),
        }
    }
}

/// Calls `method` of `target` with arguments by name, and returns the result, all as JSON. A result that is a stream
/// is read to its end, each item going to `on_item`, and gives `None`.
pub async fn call_json(
    context: &Context,
    target: Handle,
    method: &str,
    args: &str,
    mut on_item: impl FnMut(String) -> bool,
) -> Result<Option<String>, Fault> {
    let text = |value: &Value| codec::to_json(&value.bytes).map(|json| String::from_utf8_lossy(&json).into_owned());
    let caller: Handle = PluginContext::new(context.clone(), &crate::Module::linked()).into_handle();
    let (args, nothing) = (codec::from_json(args.as_bytes())?, Value::default());
    let result = invoke(&Borrowed(target), Request { caller: Some(&caller), ..Request::new(method, &args) }).await?;

    #[derive(serde::Deserialize)]
    struct Stream {
        #[serde(rename = "$stream")]
        handle: codec::Ref,
    }
    let stream = codec::decode::<Stream>(&result.bytes).ok().and_then(|stream| result.handles.get(stream.handle.index));
    let Some(stream) = stream.cloned().map(Borrowed) else { return text(&result).map(Some) };
    loop {
        let item = invoke(&stream, Request { caller: Some(&caller), ..Request::new("next", &nothing) }).await?;
        // An item comes as an array of one, so that it differs from the end even when it is nil.
        let Some(json) = text(&item)?.strip_prefix('[').and_then(|json| json.strip_suffix(']')).map(str::to_owned)
        else {
            return Ok(None);
        };
        if !on_item(json) {
            return Ok(None);
        }
    }
}

/// [`call_json`] on the service `name`, as `context` sees it.
pub async fn call_service_json(
    context: &Context,
    name: &str,
    method: &str,
    args: &str,
    on_item: impl FnMut(String) -> bool,
) -> Result<Option<String>, Fault> {
    let binding = context.service(name, None, false)?;
    let provider = std::future::poll_fn(|cx| binding.resolve(None, crate::hazard::nesting(), cx.waker(), None)).await?;
    let contract = provider.entries().first().and_then(|entry| entry.contract().cloned());
    drop(provider);
    contract.map_or(Ok(()), |contract| check_names(name, &contract.json()["methods"], method, args))?;
    call_json(context, Arc::new(Route::service(binding)), method, args, on_item).await
}

/// A provider ignores an argument that it does not know, so that services can grow. One that a person typed is a slip.
fn check_names(service: &str, methods: &serde_json::Value, method: &str, args: &str) -> Result<(), Fault> {
    fn keys(map: &serde_json::Value) -> Vec<&str> {
        map.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
    }
    if methods.is_null() {
        return Ok(());
    }
    let described =
        methods.get(method).ok_or_else(|| unknown_method(&format!("`{service}`"), method, &keys(methods)))?;
    let known = keys(&described["args"]["properties"]);
    let takes = || if known.is_empty() { "no arguments".into() } else { format!("`{}`", known.join("`, `")) };
    let given: Option<BTreeMap<String, serde::de::IgnoredAny>> = serde_json::from_str(args).map_err(|error| {
        codec::invalid(format!("`{service}.{method}` takes a JSON object with {}: {error}", takes()))
    })?;
    match given.iter().flatten().find(|(name, _)| !known.contains(&name.as_str())) {
        Some((name, _)) => {
            let near = did_you_mean(name, known.iter().copied());
            Err(codec::invalid(format!("`{service}.{method}` has no argument `{name}`; it takes {}{near}", takes())))
        }
        None => Ok(()),
    }
}
