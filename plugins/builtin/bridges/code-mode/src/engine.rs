//! QuickJS, with limits and with nothing to do IO through.

use crate::{Limits, strip};
use parking_lot::Mutex;
use rquickjs::context::EvalOptions;
use rquickjs::{CatchResultExt, CaughtError, Ctx, Exception, Function, Object, Runtime};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use tenon_harness::prelude::*;
use tenon_sdk::tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const STACK_BYTES: usize = 2 << 20;
/// What stack traces call the model's code.
const FILE: &str = "<code>";
const MAX_FRAMES: usize = 8;

/// Why the code has paused.
pub enum Step {
    /// It waits for these tools, with their arguments as JSON.
    Calls(Vec<(String, String)>),
    /// It has returned this JSON.
    Done(Option<String>),
}

/// How a call ended: a value as JSON, or an error's code and message.
pub struct Settled {
    pub error: Option<String>,
    pub text: String,
}

/// What the code threw, and the lines of its stack.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub lines: Vec<usize>,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// QuickJS cannot be interrupted inside some of its built-ins. So it has a thread of its own, which nobody waits for
/// once this is dropped, and which ends when that built-in does.
pub struct Engine {
    steps: UnboundedReceiver<Result<Step>>,
    results: mpsc::Sender<Vec<Settled>>,
    shared: Arc<Shared>,
}

struct Shared {
    limits: Limits,
    is_stopped: AtomicBool,
    /// Kept outside the heap, so that they outlast any failure.
    logs: Mutex<(Vec<String>, usize)>,
    steps: UnboundedSender<Result<Step>>,
}

impl Engine {
    pub fn start(code: String, tools: Vec<String>, limits: Limits) -> Result<Self> {
        let ((report, steps), (results, inbox)) = (unbounded_channel(), mpsc::channel());
        let shared = Arc::new(Shared { limits, is_stopped: false.into(), logs: Mutex::default(), steps: report });
        let own = shared.clone();
        let thread = std::thread::Builder::new().name("tenon-code".into()).stack_size(STACK_BYTES * 4);
        let serve = move || {
            let served = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| own.serve(&code, tools, &inbox)));
            if let Err(error) = served.unwrap_or_else(|_| Err(anyhow!("the engine panicked"))) {
                own.stop(error);
            }
        };
        thread.spawn(serve).context("the engine did not start")?;
        Ok(Self { steps, results, shared })
    }

    pub async fn next(&mut self) -> Result<Step> {
        self.steps.recv().await.context("the engine stopped")?
    }

    /// Answers the last [`Step::Calls`], in order.
    pub fn resume(&self, results: Vec<Settled>) {
        // If the thread has ended, its reason is among the steps.
        let _ = self.results.send(results);
    }

    pub fn into_logs(self) -> Vec<String> {
        std::mem::take(&mut self.shared.logs.lock().0)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    /// Ends the run in a way that the code cannot catch.
    fn stop(&self, error: Error) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.steps.send(Err(error));
    }

    fn count_output(&self, bytes: usize) -> Result<()> {
        let (total, limit) = (&mut self.logs.lock().1, self.limits.output_bytes);
        *total = total.saturating_add(bytes);
        ensure!(*total <= limit, "the code's output is larger than its limit of {limit} bytes");
        Ok(())
    }

    fn log(&self, line: String) {
        // An empty line takes memory too.
        match self.count_output(line.len() + 1) {
            Ok(()) => self.logs.lock().0.push(line),
            Err(_) if self.is_stopped.load(Ordering::Relaxed) => {}
            Err(error) => self.stop(error),
        }
    }

    fn serve(self: &Arc<Self>, code: &str, tools: Vec<String>, inbox: &mpsc::Receiver<Vec<Settled>>) -> Result<()> {
        let code = strip::types(code, &self.is_stopped)?;
        let runtime = Runtime::new().map_err(|error| anyhow!("{error}"))?;
        runtime.set_memory_limit(self.limits.memory_bytes);
        runtime.set_max_stack_size(STACK_BYTES);
        let shared = self.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || shared.is_stopped.load(Ordering::Relaxed))));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|js, promise, reason, is_handled| {
            let track = js.globals().get::<_, Function>("$rejected");
            let _ = track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))).catch(&js);
        })));
        let context = rquickjs::Context::full(&runtime).map_err(|error| anyhow!("{error}"))?;
        context.with(|js| {
            let outcome = self.converse(&js, &code, tools, inbox).catch(&js);
            let json = outcome.map_err(|error| self.describe(error))?;
            self.count_output(json.as_ref().map_or(0, String::len))?;
            // Sent before the heap is freed, which nobody has to wait for.
            let _ = self.steps.send(Ok(Step::Done(json)));
            Ok(())
        })
    }

    fn converse<'js>(
        self: &Arc<Self>,
        js: &Ctx<'js>,
        code: &str,
        tools: Vec<String>,
        inbox: &mpsc::Receiver<Vec<Settled>>,
    ) -> rquickjs::Result<Option<String>> {
        let shared = self.clone();
        let log = Function::new(js.clone(), move |line: String| shared.log(line))?;
        let longest = self.limits.memory_bytes / size_of::<rquickjs::qjs::JSValue>();
        let driver: Object = js.eval::<Function, _>(include_str!("globals.js"))?.call((tools, log, longest))?;
        let method = |name: &str| driver.get::<_, Function>(name);
        let mut options = EvalOptions::default();
        options.filename = Some(FILE.into());
        // The wrapper shares the first line, so that lines keep their numbers.
        let body: Function = js.eval_with_options(format!("(async () => {{{code}\n}})"), options)?;
        method("start")?.call::<_, ()>((body,))?;
        let abandoned = || Exception::throw_message(js, "the run was abandoned");
        loop {
            js.drain_jobs().map_err(|_| rquickjs::Error::Exception)?;
            let wanted: Vec<String> = method("take")?.call(())?;
            if wanted.is_empty() {
                return method("result")?.call(());
            }
            let calls = wanted.chunks_exact(2).map(|call| (call[0].clone(), call[1].clone()));
            self.steps.send(Ok(Step::Calls(calls.collect()))).map_err(|_| abandoned())?;
            for (index, Settled { error, text }) in inbox.recv().map_err(|_| abandoned())?.into_iter().enumerate() {
                method("settle")?.call::<_, ()>((index, error, text))?;
            }
        }
    }

    fn describe(&self, error: CaughtError<'_>) -> Failure {
        let out_of_memory = || self.limits.out_of_memory();
        let (message, stack) = match error {
            CaughtError::Exception(exception) => {
                let name = exception.get::<_, String>("name").unwrap_or_else(|_| "Error".into());
                let message = match exception.message().unwrap_or_default() {
                    message if message == "out of memory" => out_of_memory(),
                    message if name == "Error" => message,
                    message => format!("{name}: {message}"),
                };
                (message, exception.stack().unwrap_or_default())
            }
            // Other values are wrapped in errors, and QuickJS throws null when it has no memory left for one.
            CaughtError::Value(_) => (format!("it threw null, as when {}", out_of_memory()), String::new()),
            CaughtError::Error(error) => (error.to_string(), String::new()),
        };
        let number = |frame: &str| frame.split(|it: char| !it.is_ascii_digit()).nth(1)?.parse().ok();
        let mut lines = Vec::from_iter(stack.split(FILE).skip(1).filter_map(number));
        lines.dedup();
        lines.truncate(MAX_FRAMES);
        let is_too_long = self.count_output(message.len()).is_err();
        Failure { message: if is_too_long { message.chars().take(1000).collect() } else { message }, lines }
    }
}
