//! The SDK's side of the ABI. All its `unsafe` is here and in `unload`.

pub mod blocking;
pub mod codec;
pub mod handle;
pub mod incoming;
pub mod library;
pub mod outgoing;
pub mod plain;
mod reader;
pub mod runtime;
pub mod schemas;
