//! The attributes and derives of `tenon-sdk`. Use them through that crate.

mod advice;
mod derives;
mod listeners;
mod method;
mod plugin;
mod service;

use proc_macro::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::{Error, LitStr};
use tenon_abi::manifest::{NAME_RULE, is_name};

/// Makes a function a plugin. Its parameters say what it needs, and it may be `async`.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "…"` | Its name; by default the package's |
/// | `version = "…"` | Its version; by default the package's |
/// | `provides(A, B)` | The services that it may provide |
/// | `intercepts(E, F)` | The waterfalls and `gate` events that it may listen to. They fail while it is failed or waiting |
/// | `required` | A host does not boot without it |
/// | `exclusive` | It stops before its next build starts, because it holds a port or a lock |
/// | `threads = N` | Workers of its library's tokio runtime; by default 1 |
/// | `child` | It is not its library's plugin, but one for that to mount |
/// | `patch = "…"` | The patch that it bundles; by default the crate's `cordis.patch.yml`, if there is one |
/// | `assets("client.js", …)` | Files of the crate that it carries; see `Plugin::asset` |
///
/// It also defines a `Plugin` constant: `PLUGIN` for a function named `apply`, else the function's name in upper case.
/// `Context` and `Plugin` have examples.
#[proc_macro_attribute]
pub fn plugin(options: TokenStream, function: TokenStream) -> TokenStream {
    keeping(function.clone(), plugin::expand(options.into(), function.into()))
}

/// Makes a service of a trait. `trait GreeterService` gives the handle `Greeter`, which has the same methods, each
/// returning a `Result`, and `Greeter::provide(&ctx, implementation)`.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "…"` | The name that providers and consumers agree on |
/// | `version = "1.1"` | By default `1.0`. Raise the minor version when you add a method |
/// | `rebindable` | Handles follow the service to each new provider, so their holders are not restarted |
/// | `handle = Name` | The handle's name, if the trait's does not end in `Service` |
///
/// Methods take `&self` and may be `async`. Numbers, `&str`, and references to and slices of plain data are lent, not
/// copied. Anything else is taken by value and needs `Serialize`, `Deserialize` and `JsonSchema`, as does the result,
/// which may be a `Result` or a `Stream`. A parameter of type `Caller` tells who is calling.
#[proc_macro_attribute]
pub fn service(options: TokenStream, definition: TokenStream) -> TokenStream {
    keeping(definition.clone(), service::expand(options.into(), definition.into()))
}

/// Makes a type an event: `#[event(name = "…")]`, with `parallel`, `serial = T`, `bail = T` or `waterfall = T` for a
/// mode other than emit, and `gate` if it must not go on without one of its listeners.
#[proc_macro_derive(Event, attributes(event))]
pub fn event(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derives::event).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a type the entry of a registry: `#[entry(registry = "…")]`.
#[proc_macro_derive(Entry, attributes(entry))]
pub fn entry(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derives::entry).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets a `StableAbi` struct of plain fields be lent to other plugins. Needs the SDK's `abi_stable` feature.
#[proc_macro_derive(Plain)]
pub fn plain(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derives::plain).unwrap_or_else(Error::into_compile_error).into()
}

/// Serde's own derive, for a crate that does not depend on `serde` itself.
#[proc_macro_derive(Serialize, attributes(serde))]
pub fn serialize(item: TokenStream) -> TokenStream {
    syn::parse(item).map_or_else(Error::into_compile_error, |item| derives::serde("Serialize", &item)).into()
}

/// Serde's own derive, for a crate that does not depend on `serde` itself.
#[proc_macro_derive(Deserialize, attributes(serde))]
pub fn deserialize(item: TokenStream) -> TokenStream {
    syn::parse(item).map_or_else(Error::into_compile_error, |item| derives::serde("Deserialize", &item)).into()
}

/// Removes an item, after the derives above it have seen it.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn discard(_: TokenStream, _: TokenStream) -> TokenStream {
    TokenStream::new()
}

/// On an error the item stays, so that the one real error is not buried under missing names.
fn keeping(item: TokenStream, expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.map_or_else(
        |error| item.into_iter().chain(TokenStream::from(error.into_compile_error())).collect(),
        Into::into,
    )
}

fn parse_name(option: &ParseNestedMeta<'_>) -> syn::Result<LitStr> {
    let name: LitStr = option.value()?.parse()?;
    if is_name(&name.value()) { Ok(name) } else { Err(Error::new(name.span(), format!("a name has {NAME_RULE}"))) }
}
