//! Typed events, in five modes.

use crate::effect::Once;
use crate::error::error;
use crate::raw::codec::Encoded;
use crate::raw::handle::Handle;
use crate::raw::incoming::{Answer, Handler, Incoming};
use crate::raw::outgoing::{Method, Remote};
use crate::raw::plain::{hash, mix};
use crate::{Context, Effect, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::marker::PhantomData;

/// An event. Derive it, naming its mode unless that is emit:
///
/// ```
/// use tenon_sdk::prelude::*;
///
/// #[derive(Serialize, Deserialize, Event)]
/// #[event(name = "door/opened")]
/// struct Opened(u32);
///
/// #[derive(Serialize, Deserialize, Event)]
/// #[event(name = "door/may-open", waterfall = bool)]
/// struct MayOpen { visitor: String }
/// ```
///
/// The others are `parallel`, `serial = T` and `bail = T`; see [`mode`]. `serial` alone has no answers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "add `#[derive(Event)]` and `#[event(name = \"…\")]` to it"
)]
pub trait Event: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name that all its users agree on.
    const NAME: &'static str;
    /// `#[event(gate)]`: as with a waterfall, a plugin that listens names it in its `intercepts`, and it fails while
    /// that plugin is not active.
    const IS_GATE: bool = false;
    /// How it is dispatched.
    type Mode: mode::Mode;
    /// What a listener returns: `()`, `Option<T>` for serial and bail, or a waterfall's `T`.
    type Output: Serialize + DeserializeOwned + Send + 'static;
}

/// How events are dispatched. Except in a waterfall, a listener that fails does not skip the others, and the dispatch
/// fails after they have run.
pub mod mode {
    /// One of the five.
    pub trait Mode {
        /// Its name in the ABI.
        const NAME: &'static str;
    }

    /// A mode whose listeners are plain closures.
    #[diagnostic::on_unimplemented(
        message = "`on` listens to emit and bail events, not to `{Self}`",
        note = "use `on_async` for a parallel or serial event, and `intercept` for a waterfall"
    )]
    pub trait Sync: Mode {}

    /// A mode whose listeners are async closures.
    #[diagnostic::on_unimplemented(
        message = "`on_async` listens to parallel and serial events, not to `{Self}`",
        note = "use `on` for an emit or bail event, and `intercept` for a waterfall"
    )]
    pub trait Async: Mode {}

    macro_rules! modes {
        ($($(#[$doc:meta])* $mode:ident = $name:literal $(: $listeners:ident)?;)*) => {$(
            $(#[$doc])*
            pub enum $mode {}
            impl Mode for $mode {
                const NAME: &'static str = $name;
            }
            $(impl $listeners for $mode {})?
        )*};
    }

    modes! {
        /// Calls each listener in turn.
        Emit = "emit": Sync;
        /// Starts all listeners, and awaits them all.
        Parallel = "parallel": Async;
        /// Awaits each listener in turn, until one answers with `Some`.
        Serial = "serial": Async;
        /// Calls each listener in turn, until one answers with `Some`.
        Bail = "bail": Sync;
        /// Each listener wraps the later ones and, innermost, the caller's default.
        Waterfall = "waterfall";
    }
}

use mode::Mode;

impl Context {
    #[inline]
    fn route<E: Event>(&self) -> Result<&Handle> {
        self.event(const { mix(hash(E::NAME), hash(E::Mode::NAME)) }, E::NAME, E::Mode::NAME)
    }

    #[inline]
    fn dispatch<E: Event>(&self, event: &E) -> Result<E::Output> {
        let mut args = Encoded::default();
        args.write_owned(Some(self), event)?;
        self.call_encoded(self.route::<E>()?, &Method::CALL, &args)
    }

    #[inline]
    async fn dispatch_async<E: Event>(&self, event: &E, default: Option<&Handle>) -> Result<E::Output> {
        let mut args = Encoded::default();
        args.write_owned(Some(self), event)?;
        self.call_async(self.route::<E>()?, &Method::CALL, &args, default).await
    }

    /// Whether a dispatch would reach any listener now, for an event that is costly to make. Like a dispatch, it
    /// fails while a plugin that declares the waterfall is not active.
    pub fn has_listeners<E: Event>(&self) -> Result<bool> {
        self.call_encoded(self.route::<E>()?, &Method::named("heard"), &Encoded::default())
    }

    /// The same for async code. It does not block the thread while a swap holds the event.
    pub async fn has_listeners_async<E: Event>(&self) -> Result<bool> {
        self.call_async(self.route::<E>()?, &Method::named("heard"), &Encoded::default(), None).await
    }

    /// Dispatches an emit event.
    #[inline]
    pub fn emit<E: Event<Mode = mode::Emit>>(&self, event: &E) -> Result<E::Output> {
        self.dispatch(event)
    }

    /// Dispatches a bail event, and returns the first answer.
    pub fn bail<E: Event<Mode = mode::Bail>>(&self, event: &E) -> Result<E::Output> {
        self.dispatch(event)
    }

    /// Dispatches a parallel event.
    pub async fn parallel<E: Event<Mode = mode::Parallel>>(&self, event: &E) -> Result<E::Output> {
        self.dispatch_async(event, None).await
    }

    /// Dispatches a serial event, and returns the first answer.
    pub async fn serial<E: Event<Mode = mode::Serial>>(&self, event: &E) -> Result<E::Output> {
        self.dispatch_async(event, None).await
    }

    /// Dispatches a waterfall, which ends in `default`. It fails while a plugin that declares it is not active.
    pub async fn waterfall<E, Fut>(
        &self,
        event: &E,
        default: impl FnOnce(E) -> Fut + Send + 'static,
    ) -> Result<E::Output>
    where
        E: Event<Mode = mode::Waterfall>,
        Fut: Future<Output = Result<E::Output>> + Send + 'static,
    {
        let default = Once::new(default);
        let innermost = AsyncListener(move |event| default.take().map(|default| default(event)), PhantomData);
        self.dispatch_async(event, Some(&self.export("the default of", E::NAME, innermost)?)).await
    }

    /// Listens to an emit or bail event.
    pub fn on<E: Event<Mode: mode::Sync>>(
        &self,
        listener: impl Fn(E) -> Result<E::Output> + Send + Sync + 'static,
    ) -> Result<Effect> {
        self.listen().on(listener)
    }

    /// Listens to a parallel or serial event. The closure is cloned for each call, so that it can be `async move`.
    pub fn on_async<E: Event<Mode: mode::Async>, Fut>(
        &self,
        listener: impl FnOnce(E) -> Fut + Clone + Send + Sync + 'static,
    ) -> Result<Effect>
    where
        Fut: Future<Output = Result<E::Output>> + Send + 'static,
    {
        self.listen().on_async(listener)
    }

    /// Listens to a waterfall, which the plugin must name in its `intercepts`. The listener has to produce the result:
    /// its own, or that of [`Next::run`]. The closure is cloned for each call, so that it can be `async move`.
    pub fn intercept<E, Fut>(
        &self,
        listener: impl FnOnce(E, Next<E>) -> Fut + Clone + Send + Sync + 'static,
    ) -> Result<Effect>
    where
        E: Event<Mode = mode::Waterfall>,
        Fut: Future<Output = Result<E::Output>> + Send + 'static,
    {
        self.listen().intercept(listener)
    }

    /// Starts a listener that has a priority or runs once: `ctx.listen().priority(10).once().on(…)`.
    pub fn listen(&self) -> Listen<'_> {
        Listen { context: self, priority: 0, once: false }
    }
}

/// A listener's options.
#[must_use = "nothing listens until `on`, `on_async` or `intercept` is called"]
pub struct Listen<'a> {
    context: &'a Context,
    priority: i32,
    once: bool,
}

impl Listen<'_> {
    /// Higher runs earlier; the default is 0. Equal ones go by row id, then by their order within the plugin.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Removes the listener just before its first call.
    pub fn once(self) -> Self {
        Self { once: true, ..self }
    }

    /// See [`Context::on`].
    pub fn on<E: Event<Mode: mode::Sync>>(
        self,
        listener: impl Fn(E) -> Result<E::Output> + Send + Sync + 'static,
    ) -> Result<Effect> {
        self.register::<E>(SyncListener(listener, PhantomData))
    }

    /// See [`Context::on_async`].
    pub fn on_async<E: Event<Mode: mode::Async>, Fut>(
        self,
        listener: impl FnOnce(E) -> Fut + Clone + Send + Sync + 'static,
    ) -> Result<Effect>
    where
        Fut: Future<Output = Result<E::Output>> + Send + 'static,
    {
        self.register::<E>(AsyncListener(move |event: E| Ok(listener.clone()(event)), PhantomData))
    }

    /// See [`Context::intercept`].
    pub fn intercept<E, Fut>(
        self,
        listener: impl FnOnce(E, Next<E>) -> Fut + Clone + Send + Sync + 'static,
    ) -> Result<Effect>
    where
        E: Event<Mode = mode::Waterfall>,
        Fut: Future<Output = Result<E::Output>> + Send + 'static,
    {
        self.register::<E>(Interceptor(listener, PhantomData))
    }

    fn register<E: Event>(self, listener: impl Handler) -> Result<Effect> {
        #[derive(Serialize)]
        struct Args<'a> {
            name: &'a str,
            mode: &'a str,
            object: Handle,
            priority: i32,
            once: bool,
            gate: bool,
        }
        let Self { context, priority, once } = self;
        let object = context.export("a listener of", E::NAME, listener)?;
        context
            .register("listen", &Args { name: E::NAME, mode: E::Mode::NAME, object, priority, once, gate: E::IS_GATE })
    }
}

/// The rest of a waterfall: the later listeners, then the caller's default.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # #[derive(Serialize, Deserialize, Event)]
/// # #[event(name = "door/may-open", waterfall = bool)]
/// # struct MayOpen { visitor: String }
/// #[tenon_sdk::plugin(name = "bouncer", intercepts(MayOpen))]
/// fn apply(ctx: Context) -> Result<()> {
///     ctx.intercept(async |event: MayOpen, next| Ok(event.visitor != "Mallory" && next.run(&event).await?))?;
///     Ok(())
/// }
/// ```
pub struct Next<E>(Remote, PhantomData<fn(E)>);

impl<E: Event> Next<E> {
    /// Runs the rest with `event`, which may differ from the one that this listener got.
    #[inline]
    pub async fn run(self, event: &E) -> Result<E::Output> {
        let mut args = Encoded::default();
        args.write_owned(Some(&self.0.context), event)?;
        self.0.call_async(&Method::CALL, &args).await
    }
}

pub(crate) struct SyncListener<F, A>(pub F, pub PhantomData<fn(A)>);

impl<A: DeserializeOwned + 'static, R: Serialize + 'static, F: Fn(A) -> Result<R> + Send + Sync + 'static> Handler
    for SyncListener<F, A>
{
    #[inline]
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        let result = call.args().and_then(&self.0);
        call.answer(result)
    }
}

pub(crate) struct AsyncListener<F, A>(pub F, pub PhantomData<fn(A)>);

impl<A, R: Serialize + 'static, Fut, F> Handler for AsyncListener<F, A>
where
    A: DeserializeOwned + Send + 'static,
    F: Fn(A) -> Result<Fut> + Send + Sync + 'static,
    Fut: Future<Output = Result<R>> + Send,
{
    #[inline]
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        match call.args() {
            // The closure is called inside the future, so that it too runs in the tokio runtime.
            Ok(args) => call.later("", move || async move { self.0(args)?.await }),
            Err(error) => call.fail(error),
        }
    }
}

struct Interceptor<F, E>(F, PhantomData<fn(E)>);

impl<E: Event, Fut, F> Handler for Interceptor<F, E>
where
    F: FnOnce(E, Next<E>) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<E::Output>> + Send,
{
    #[inline]
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        let (Some(context), Some(handle)) = (call.context(), call.next()) else {
            return call
                .fail(error(ErrorKind::Invalid, format_args!("`{}` was not dispatched as a waterfall", E::NAME)));
        };
        let next = Next(Remote { context: context.clone(), handle }, PhantomData);
        match call.args() {
            Ok(event) => call.later("", move || async move { self.0.clone()(event, next).await }),
            Err(error) => call.fail(error),
        }
    }
}

/// The name of an event that a plugin says it intercepts, which has to be a waterfall or a gate.
pub const fn gate_name<E: Event>() -> &'static str {
    let is_waterfall = hash(E::Mode::NAME) == hash(mode::Waterfall::NAME);
    assert!(
        is_waterfall || E::IS_GATE,
        "`intercepts` names waterfalls and `gate` events; any plugin may listen to others"
    );
    E::NAME
}
