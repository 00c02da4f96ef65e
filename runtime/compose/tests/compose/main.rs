//! The crate through its public API. Most cases are data for [`support::check`].

mod bad_input;
mod docs;
mod edits;
mod expressions;
mod host;
mod layers;
mod properties;
mod support;
