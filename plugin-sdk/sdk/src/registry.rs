//! Registries: keyed collections that any plugin can add to.

use crate::context::Args;
use crate::plugin::{Inputs, Param};
use crate::raw::handle::Handle;
use crate::raw::outgoing::{Method, Remote};
use crate::{Context, Effect, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::Deref;

/// What a registry holds. Derive it:
///
/// ```
/// use tenon_sdk::prelude::*;
///
/// #[derive(Serialize, Deserialize, Entry)]
/// #[entry(registry = "commands")]
/// struct Command {
///     help: String,
///     run: Callback<Vec<String>, String>,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no registry's entry",
    note = "add `#[derive(Entry)]` and `#[entry(registry = \"…\")]` to it"
)]
pub trait Entry: Serialize + DeserializeOwned {
    /// The name that all the registry's users agree on.
    const REGISTRY: &'static str;
}

/// The entries of type `T`. The host keeps them, so each stays exactly as long as the plugin that added it, whatever
/// happens to the plugins that read them.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// # #[derive(Serialize, Deserialize, Entry)]
/// # #[entry(registry = "units")]
/// # struct Unit { metres: f64 }
/// #[tenon_sdk::plugin(name = "imperial")]
/// fn apply(units: Registry<Unit>) -> Result<()> {
///     units.add("foot", Unit { metres: 0.3048 }).map(drop)
/// }
///
/// fn to_metres(units: &Registry<Unit>, amount: f64, unit: &str) -> Result<f64> {
///     Ok(amount * units.get(unit)?.context("no such unit")?.metres)
/// }
/// ```
pub struct Registry<T>(Remote, PhantomData<fn(T) -> T>);

impl<T> Clone for Registry<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl Context {
    /// Opens the registry of `T`. `apply` can also take it as a parameter.
    pub fn registry<T: Entry>(&self) -> Result<Registry<T>> {
        Ok(Registry(self.open("registry", &Args { name: T::REGISTRY, ..Args::default() })?, PhantomData))
    }
}

impl<T: Entry> Param for Registry<T> {
    fn make(context: &Context, _: &Inputs) -> Result<Self> {
        context.registry()
    }
}

impl<T: Entry> Registry<T> {
    /// Adds an entry. A key that is taken is an error, which names its owner.
    pub fn add(&self, key: &str, entry: T) -> Result<Effect> {
        self.add_with_priority(key, 0, entry)
    }

    /// Adds an entry that comes before those of a lower priority.
    pub fn add_with_priority(&self, key: &str, priority: i32, entry: T) -> Result<Effect> {
        #[derive(Serialize)]
        struct Args<'a, T> {
            name: &'a str,
            key: &'a str,
            priority: i32,
            value: T,
        }
        self.0.context.register("add", &Args { name: T::REGISTRY, key, priority, value: entry })
    }

    /// The entry under `key`.
    pub fn get(&self, key: &str) -> Result<Option<Found<T>>> {
        Ok(self.read(Some(key))?.found.pop())
    }

    /// All entries: by priority, then row id, then order within their plugin.
    pub fn entries(&self) -> Result<Entries<T>> {
        self.read(None)
    }

    /// Waits until the entries may differ from those that had this [`version`](Entries::version).
    pub async fn changed(&self, version: u64) -> Result<u64> {
        #[derive(Serialize)]
        struct Args {
            version: u64,
        }
        self.0.call_async(&Method::named("changed"), &self.0.encode(&Args { version })?).await
    }

    fn read(&self, key: Option<&str>) -> Result<Entries<T>> {
        #[derive(Serialize)]
        struct Args<'a> {
            key: Option<&'a str>,
        }
        #[derive(Deserialize)]
        struct Listed {
            key: String,
            owner: String,
            tag: String,
        }
        #[derive(Deserialize)]
        struct Reading {
            version: u64,
            entries: Vec<Listed>,
            values: Handle,
        }
        let Reading { version, entries, values } = self.0.call(&Method::named("read"), &Args { key })?;
        let found = entries.into_iter().enumerate().map(|(index, Listed { key, owner, tag })| {
            let value = self.0.context.call(&values, &Method::CALL, &index);
            let value = value
                .map_err(|error| error.context(format!("cannot read `{key}` in `{}`, from `{owner}`", T::REGISTRY)))?;
            Ok(Found { key, owner, tag, value, _reading: values.clone() })
        });
        Ok(Entries { version, found: found.collect::<Result<_>>()? })
    }
}

/// An entry. Holding it keeps the plugins that were read with it running, so its callbacks work even across a swap.
/// Drop it when done, or their old builds cannot retire. A swap that pauses one of them does not wait for it, and its
/// callbacks then go to the new build. A pause does wait for a plugin that holds only entries of its own.
pub struct Found<T> {
    /// Its key.
    pub key: String,
    /// The id of the plugin that added it.
    pub owner: String,
    /// The tag of the context that added it, or nothing.
    pub tag: String,
    /// The entry.
    pub value: T,
    _reading: Handle,
}

impl<T> Deref for Found<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A registry's entries at one moment.
pub struct Entries<T> {
    version: u64,
    found: Vec<Found<T>>,
}

impl<T> Entries<T> {
    /// For [`Registry::changed`].
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl<T> Deref for Entries<T> {
    type Target = [Found<T>];

    fn deref(&self) -> &[Found<T>] {
        &self.found
    }
}

impl<T> IntoIterator for Entries<T> {
    type Item = Found<T>;
    type IntoIter = std::vec::IntoIter<Found<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}
