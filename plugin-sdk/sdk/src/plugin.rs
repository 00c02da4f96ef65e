//! Plugins, the parameters of `apply`, and children.

use crate::manifest::{Line, PREAMBLE};
use crate::raw::codec::Encoded;
use crate::raw::handle::Handle;
use crate::raw::incoming::{Answer, Handler, Incoming};
use crate::raw::library::Anchor;
use crate::raw::outgoing::Method;
use crate::service::Described;
use crate::state::Blob;
use crate::{Context, Disposal, Effect, Result};
use futures_lite::future::Boxed;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use tenon_abi::embedded::Embedded;

/// A type that `apply` can take:
///
/// | Parameter | Gives |
/// |---|---|
/// | [`Context`] | the way to register things |
/// | a [`Service`](crate::Service) | that service; the plugin waits for it, and stops before it does |
/// | [`Optional`](crate::Optional) | a service that may be absent |
/// | [`Registry`](crate::Registry) | a registry to add to or read |
/// | [`Config`](crate::Config) | the row's config |
/// | [`State`](crate::State) | state that survives swaps |
#[diagnostic::on_unimplemented(
    message = "`apply` cannot take a parameter of type `{Self}`",
    note = "it takes `Context`, services, `Optional<Service>`, `Registry<Entry>`, `Config<T>` and `State<T>`, all by value",
    note = "for settings, take `Config<T>`, where `T` derives `Deserialize` and `JsonSchema`",
    note = "the `T` of `State<T>` derives `Default`, `Serialize` and `Deserialize`"
)]
pub trait Param: Sized {
    /// What it adds to the manifest.
    #[doc(hidden)]
    const DECLARES: Line = &[];
    #[doc(hidden)]
    const TAKES_CONFIG: bool = false;
    #[doc(hidden)]
    fn describe(_: &mut Description) {}
    #[doc(hidden)]
    fn check(_: &Inputs) -> Result<(), Problem> {
        Ok(())
    }
    #[doc(hidden)]
    fn make(context: &Context, inputs: &Inputs) -> Result<Self>;
}

impl Param for Context {
    fn make(context: &Context, _: &Inputs) -> Result<Self> {
        Ok(context.clone())
    }
}

/// The answer to `describe`.
#[derive(Default, Serialize)]
pub struct Description {
    pub(crate) config: Option<std::sync::Arc<str>>,
    pub(crate) services: Vec<Described>,
}

/// The arguments of `check` and `apply`.
#[derive(Deserialize)]
pub struct Inputs {
    pub(crate) config: String,
    pub(crate) state: Option<Blob>,
    context: Option<Handle>,
}

/// Why `check` says no.
#[derive(Serialize)]
pub struct Problem {
    pub(crate) message: String,
    pub(crate) path: Vec<String>,
    pub(crate) unknown: bool,
    pub(crate) state: bool,
}

/// What the `plugin` attribute makes of a function.
pub struct Definition {
    /// The plugin's name.
    pub name: &'static str,
    /// Its manifest's text.
    pub manifest: &'static [u8],
    /// The records of its patch and assets.
    pub embedded: &'static [u8],
    /// Whether a parameter is a `Config`.
    pub takes_config: bool,
    /// Describes its parameters and the services that it provides.
    pub describe: fn(&mut Description),
    /// Checks its parameters.
    pub check: fn(&Inputs) -> Result<(), Problem>,
    /// Makes its parameters and calls it.
    pub apply: fn(Context, Inputs) -> Boxed<Result<()>>,
}

/// A plugin whose code is at hand, to mount as a child or to link into a host. The [`plugin`](macro@crate::plugin)
/// attribute defines one as a constant.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[tenon_sdk::plugin(child)]
/// fn helper() -> Result<()> {
///     info!("helping");
///     Ok(())
/// }
///
/// #[tenon_sdk::plugin(name = "parent")]
/// async fn apply(ctx: Context) -> Result<()> {
///     ctx.plugin(HELPER)?.ready().await.map(drop)
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Plugin {
    definition: &'static Definition,
    anchor: fn() -> &'static Anchor,
}

impl Plugin {
    #[doc(hidden)]
    pub const fn new(definition: &'static Definition, anchor: fn() -> &'static Anchor) -> Self {
        Self { definition, anchor }
    }

    /// Its name.
    pub const fn name(self) -> &'static str {
        self.definition.name
    }

    /// The patch that it bundles: its crate's `cordis.patch.yml`, or the file named by `patch = "…"`.
    pub fn patch(self) -> Option<&'static str> {
        Embedded::parse(self.definition.embedded).ok()?.patch
    }

    /// One of the files named by `assets(…)`.
    pub fn asset(self, name: &str) -> Option<&'static [u8]> {
        Embedded::parse(self.definition.embedded).ok()?.asset(name)
    }

    #[doc(hidden)]
    pub const fn manifest(self) -> &'static [u8] {
        self.definition.manifest
    }

    /// The contract or config schema that a linked plugin has named.
    #[doc(hidden)]
    pub fn spell_out(name: &str) -> Option<std::sync::Arc<str>> {
        crate::raw::schemas::spell_out(name)
    }

    #[doc(hidden)]
    pub fn object(self) -> tenon_abi::Object {
        (self.anchor)().object()
    }
}

impl Handler for Plugin {
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        let Definition { name, takes_config, describe, check, apply, .. } = self.definition;
        match call.method() {
            b"describe" => {
                let mut description = Description::default();
                describe(&mut description);
                call.answer(Ok(description))
            }
            b"check" => {
                let checked = |inputs: Inputs| {
                    if *takes_config {
                        check(&inputs)
                    } else {
                        crate::config::expect_none(&inputs.config).and(check(&inputs))
                    }
                };
                let problem = call.args().map(|inputs| checked(inputs).err());
                call.answer(problem)
            }
            _ => answer_apply(call, name, apply),
        }
    }
}

fn answer_apply<'a>(
    call: Incoming<'a>,
    name: &'static str,
    apply: impl FnOnce(Context, Inputs) -> Boxed<Result<()>> + Send + 'a,
) -> Answer {
    if call.method() != b"apply" {
        return call.unknown();
    }
    let inputs = call.args::<Inputs>();
    call.later("apply", move || async move {
        let mut inputs = inputs?;
        let handle = inputs.context.take().ok_or_else(|| anyhow::anyhow!("`apply` was given no context"))?;
        apply(Context::new(handle, name), inputs).await
    })
}

/// The closure of [`Context::inject`] as a plugin.
struct Block<P, F>(&'static str, F, PhantomData<fn(P)>);

impl<P: Param + 'static, F: Fn(Context, P) -> Result<()> + Send + Sync + 'static> Handler for Block<P, F> {
    fn handle<'a>(&'a self, call: Incoming<'a>) -> Answer {
        answer_apply(call, self.0, |context, inputs| {
            Box::pin(std::future::ready(P::make(&context, &inputs).and_then(|param| self.1(context, param))))
        })
    }
}

impl Context {
    /// Mounts `plugin` as a child, which goes when this plugin does. It starts after `apply` has returned, or sooner if
    /// it is [awaited](Child::ready). Its failure does not stop its parent.
    ///
    /// What it provides or intercepts outside a realm of its parent's making, the parent must declare too.
    pub fn plugin(&self, plugin: Plugin) -> Result<Child> {
        self.plugin_with(plugin, ())
    }

    /// Mounts `plugin` as a child with a config.
    pub fn plugin_with(&self, plugin: Plugin, config: impl Serialize) -> Result<Child> {
        let manifest = String::from_utf8_lossy(plugin.manifest());
        self.mount(self.export("", "", plugin)?, &manifest, &serde_json::to_string(&config)?)
    }

    /// Runs `block` whenever the service `P` is there, and undoes what it registered when that goes. The plugin itself
    /// does not wait for it. Nest calls to wait for several.
    pub fn inject<P: Param + 'static>(
        &self,
        block: impl Fn(Self, P) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Child> {
        let manifest = [PREAMBLE, &["name=inject"], P::DECLARES].map(|line| line.concat()).join("\n");
        self.mount(self.export("", "", Block(self.plugin_name(), block, PhantomData))?, &manifest, "null")
    }

    fn mount(&self, object: Handle, manifest: &str, config: &str) -> Result<Child> {
        #[derive(Serialize)]
        struct Args<'a> {
            object: Handle,
            manifest: &'a str,
            config: &'a str,
        }
        self.register("mount", &Args { object, manifest, config }).map(Child)
    }
}

/// A mounted child plugin. Dropping this leaves it mounted.
#[derive(Clone)]
pub struct Child(Effect);

/// How a child has settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum ChildState {
    /// It waits for a service.
    Pending,
    /// It has applied.
    Active,
    /// It has been unmounted.
    Disposed,
}

impl Child {
    /// Waits until the child has applied or has to wait for a service. If it has failed, that is the error.
    pub async fn ready(&self) -> Result<ChildState> {
        self.0.0.call_async(&Method::named("ready"), &Encoded::default()).await
    }

    /// Unmounts it; see [`Effect::dispose`].
    pub fn dispose(&self) -> Disposal {
        self.0.dispose()
    }
}
