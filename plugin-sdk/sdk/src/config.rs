//! A plugin's typed config.

use crate::plugin::{Description, Inputs, Param, Problem};
use crate::{Context, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// The plugin's config, as a parameter of `apply`: `Config(settings): Config<Settings>`.
///
/// No config reads as `{}`, so `#[serde(default)]` gives the defaults. A key that `T` does not have is an error. Both
/// are checked before the running build is touched.
///
/// ```
/// # use tenon_sdk::prelude::*;
/// #[derive(Deserialize, JsonSchema)]
/// struct Settings {
///     /// Whom to greet.
///     name: Option<String>,
/// }
///
/// #[tenon_sdk::plugin(name = "hello")]
/// fn apply(Config(settings): Config<Settings>) -> Result<()> {
///     info!("Hello, {}!", settings.name.as_deref().unwrap_or("world"));
///     Ok(())
/// }
/// ```
pub struct Config<T>(pub T);

impl<T> std::ops::Deref for Config<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> Param for Config<T> {
    const TAKES_CONFIG: bool = true;

    fn describe(description: &mut Description) {
        description.config = Some(crate::raw::schemas::of::<Self>(|| schemars::schema_for!(T).as_value().to_string()));
    }

    fn check(inputs: &Inputs) -> Result<(), Problem> {
        read::<T>(&inputs.config).map(drop)
    }

    fn make(_: &Context, inputs: &Inputs) -> Result<Self> {
        read(&inputs.config).map(Self).map_err(|problem| anyhow::anyhow!("bad config: {}", problem.message))
    }
}

fn read<T: DeserializeOwned>(json: &str) -> Result<T, Problem> {
    // Through a tree, so that errors do not cite lines of a text that the user has never seen.
    let tree = match serde_json::from_str(json).map_err(|error| Problem::config(Vec::new(), &error))? {
        Value::Null => Value::Object(serde_json::Map::new()),
        tree => tree,
    };
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| _ = unknown.get_or_insert_with(|| keys(&path));
    let config = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&tree, &mut note));
    // A misspelt key often shows as a missing one too, and is the better thing to report.
    if let Some(path) = unknown {
        let message = format!("unknown key `{}`", path.join("."));
        return Err(Problem { message, path, unknown: true, state: false });
    }
    config.map_err(|error| {
        let key = |segment: &Segment| {
            if let Segment::Seq { index } = segment { index.to_string() } else { segment.to_string() }
        };
        Problem::config(error.path().iter().map(key).collect(), error.inner())
    })
}

fn keys(path: &serde_ignored::Path<'_>) -> Vec<String> {
    use serde_ignored::Path;
    let (parent, key) = match path {
        Path::Root => return Vec::new(),
        Path::Seq { parent, index } => (parent, Some(index.to_string())),
        Path::Map { parent, key } => (parent, Some(key.clone())),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => (parent, None),
    };
    keys(parent).into_iter().chain(key).collect()
}

/// A plugin that takes no config refuses one, which would otherwise be ignored in silence.
pub(crate) fn expect_none(json: &str) -> Result<(), Problem> {
    match serde_json::from_str(json).unwrap_or(Value::Null) {
        Value::Null => Ok(()),
        Value::Object(keys) if keys.is_empty() => Ok(()),
        other => {
            let path = other.as_object().and_then(|keys| keys.keys().next().cloned()).into_iter().collect();
            Err(Problem::config(path, &"this plugin takes no config"))
        }
    }
}

impl Problem {
    fn config(path: Vec<String>, cause: &dyn std::fmt::Display) -> Self {
        let message = if path.is_empty() { cause.to_string() } else { format!("`{}`: {cause}", path.join(".")) };
        Self { message, path, unknown: false, state: false }
    }
}
