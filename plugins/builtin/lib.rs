//! The agent's plugins, for a host to link in.
//!
//! Each crate that this one depends on is a module here, such as `agent_loop`, and its plugin is in [`PLUGINS`].

include!(concat!(env!("OUT_DIR"), "/plugins.rs"));
