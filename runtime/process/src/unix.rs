//! Child processes over Unix sockets.

#[allow(unsafe_code)]
mod child;
mod control;
mod handles;
mod host;
mod lane;
mod message;
mod peer;
mod plugin;
mod serve;
mod supervisor;

pub(crate) use child::serve_if_child;
pub(crate) use plugin::ProcessPlugin;
