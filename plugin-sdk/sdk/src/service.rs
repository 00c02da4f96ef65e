//! Services: what the `service` attribute builds on.

use crate::context::Args;
use crate::manifest::Line;
use crate::plugin::{Description, Inputs, Param};
use crate::raw::handle::Handle;
use crate::raw::incoming::Handler;
use crate::raw::outgoing::Remote;
use crate::raw::plain::PlainArg;
use crate::raw::schemas;
use crate::{Context, Effect, Result};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// A handle to a service. The [`service`](macro@crate::service) attribute makes one from a trait.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[tenon_sdk::service(name = "greeter")]
/// pub trait GreeterService {
///     fn greet(&self, name: &str) -> String;
/// }
///
/// struct Polite;
///
/// impl GreeterService for Polite {
///     fn greet(&self, name: &str) -> String {
///         format!("Good day, {name}.")
///     }
/// }
///
/// #[tenon_sdk::plugin(name = "polite", provides(Greeter))]
/// fn apply(ctx: Context) -> Result<()> {
///     Greeter::provide(&ctx, Polite).map(drop)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a service",
    note = "`#[tenon_sdk::service]` on a trait `NameService` makes the service `Name`"
)]
pub trait Service: Clone + Send + Sync + 'static {
    /// The name that its providers and consumers agree on.
    const NAME: &'static str;
    /// `major.minor`. A new method raises the minor version; another major version is another service.
    const VERSION: &'static str;
    /// Whether its handles follow it to each new provider, so that their holders need no restart.
    const REBINDABLE: bool;
    /// The context that this handle was got from, so that a method added to the handle can register on its behalf.
    fn context(&self) -> &Context {
        &self.remote().context
    }
    #[doc(hidden)]
    fn methods(contract: &mut Contract);
    #[doc(hidden)]
    fn from_remote(remote: Remote) -> Self;
    #[doc(hidden)]
    fn remote(&self) -> &Remote;
}

/// Collects what a service's methods take and return.
#[derive(Default)]
pub struct Contract {
    generator: SchemaGenerator,
    methods: Map<String, Value>,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
    layouts: Map<String, Value>,
}

impl Contract {
    /// Adds an argument that is passed as a value.
    pub fn value<T: JsonSchema>(&mut self, name: &'static str, required: bool) {
        self.properties.insert(name.into(), self.generator.subschema_for::<T>().into());
        self.required.extend(required.then_some(name));
    }

    /// Adds an argument that is lent.
    pub fn plain<T: PlainArg>(&mut self, name: &'static str) {
        self.layouts.insert(name.into(), T::layout().into());
        self.value::<T::Owned>(name, true);
    }

    /// Adds a method that takes the arguments added since the last one.
    pub fn method<R: JsonSchema>(&mut self, name: &str) {
        let result = self.generator.subschema_for::<R>();
        self.end_method(name, result.into());
    }

    fn end_method(&mut self, name: &str, result: Value) {
        let args = json!({"type": "object", "properties": self.properties, "required": self.required});
        self.methods.insert(name.into(), json!({"args": args, "layouts": self.layouts, "result": result}));
        (self.properties, self.required, self.layouts) = Default::default();
    }

    fn finish(self, name: &str, version: &str) -> String {
        json!({"name": name, "version": version, "methods": self.methods, "$defs": self.generator.definitions()})
            .to_string()
    }
}

#[derive(Serialize)]
pub(crate) struct Described {
    name: &'static str,
    contract: Arc<str>,
    rebindable: bool,
    optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Handle>,
}

fn described<S: Service>() -> Described {
    let contract = schemas::of::<S>(|| {
        let mut contract = Contract::default();
        S::methods(&mut contract);
        contract.finish(S::NAME, S::VERSION)
    });
    Described { name: S::NAME, contract, rebindable: S::REBINDABLE, optional: false, object: None }
}

/// Adds `S` to what a plugin says about itself.
pub fn describe_service<S: Service>(description: &mut Description) {
    description.services.push(described::<S>());
}

/// Provides `S`.
pub fn provide<S: Service>(context: &Context, provider: impl Handler) -> Result<Effect> {
    context.register("provide", &Described { object: Some(context.export("", S::NAME, provider)?), ..described::<S>() })
}

#[diagnostic::do_not_recommend]
impl<S: Service> Param for S {
    const DECLARES: Line = &["inject=", S::NAME];

    fn describe(description: &mut Description) {
        describe_service::<S>(description);
    }

    fn make(context: &Context, _: &Inputs) -> Result<Self> {
        context.get()
    }
}

impl Context {
    /// A service that this plugin or one of its parents injects or provides. The host may get any service, and its
    /// handles follow the service to each new provider.
    pub fn get<S: Service>(&self) -> Result<S> {
        self.open("service", &described::<S>()).map(S::from_remote)
    }

    /// A service that the plugin can do without. `apply` can also take it as a parameter.
    pub fn optional<S: Service>(&self) -> Result<Optional<S>> {
        self.open("service", &Described { optional: true, ..described::<S>() }).map(S::from_remote).map(Optional)
    }
}

/// A service that may or may not be there. Its holder neither waits for it nor restarts with it.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # #[tenon_sdk::service(name = "greeter")]
/// # pub trait GreeterService { fn greet(&self, name: &str) -> String; }
/// #[tenon_sdk::plugin(name = "welcome")]
/// fn apply(greeter: Optional<Greeter>) -> Result<()> {
///     let greeting = greeter.get().map(|greeter| greeter.greet("Ada")).transpose()?;
///     info!("{}", greeting.as_deref().unwrap_or("nobody greets"));
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Optional<S>(S);

impl<S: Service> Optional<S> {
    /// The service, if it has a provider now. Calls reach whoever provides it when they are made.
    pub fn get(&self) -> Option<&S> {
        let Remote { context, handle } = self.0.remote();
        let available = context.ask("available", &Args { object: Some(handle), ..Args::default() });
        available.unwrap_or(false).then_some(&self.0)
    }
}

impl<S: Service> Param for Optional<S> {
    fn make(context: &Context, _: &Inputs) -> Result<Self> {
        context.optional()
    }
}

/// Keeps the call by name out of the code of the call with a selector.
#[cold]
#[inline(never)]
pub fn rarely<T>(call: impl FnOnce() -> T) -> T {
    call()
}
