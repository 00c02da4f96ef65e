//! Layers of YAML → the rows that a host should run.
//!
//! 1. A [`Reader`] parses files or text into [`Layer`]s, once.
//! 2. [`compose`] applies them, with the dropped [`Library`]s, to make a [`Tree`]. It evaluates nothing.
//! 3. [`Tree::rows`] flattens that into [`Row`]s, and [`Tree::dump`] prints it.
//! 4. [`Config::evaluate`] gives a row's config as JSON, at each activation.
//!
//! ```
//! use tenon_compose::{Environment, Inputs, LayerKind, Reader, compose};
//!
//! let reader = Reader::default();
//! let base = reader.text(LayerKind::Rows, "base", "- {name: greeter, config: {greeting: Hello}}", None)?;
//! let user = reader.text(LayerKind::Patches, "user", "- {id: greeter, merge: {loud: true}}", None)?;
//! let tree = compose(&Inputs { bundles: &[base], patches: &[user], ..Inputs::default() })?;
//!
//! let environment = Environment::default();
//! let config = tree.rows(&environment)?[0].config.evaluate(&environment, None)?;
//! assert_eq!(config, serde_json::json!({"greeting": "Hello", "loud": true}));
//! # Ok::<(), tenon_compose::Error>(())
//! ```
#![forbid(unsafe_code)]

mod compose;
mod config;
mod diagnostic;
mod dump;
pub mod edit;
mod error;
mod expression;
mod layer;
pub mod limits;
mod name;
mod node;
mod position;
mod row;
mod scalar;
mod syntax;
mod tree;
mod yaml;

pub use compose::{Inputs, Library, compose};
pub use config::{Config, Location};
pub use diagnostic::{Diagnostic, Severity};
pub use error::{Error, ErrorKind};
pub use expression::{Environment, ServiceFields};
pub use layer::{Layer, LayerKind, Reader};
pub use name::Source;
pub use position::Position;
pub use row::Row;
pub use tenon_suggest::did_you_mean;
pub use tree::Tree;
