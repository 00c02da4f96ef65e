//! Test a Tenon plugin in the real runtime, with no library, home folder, network or model.
//!
//! ```
//! use tenon_harness::prelude::*;
//! use tenon_testing::Rig;
//!
//! /// Greet someone by name.
//! #[derive(Deserialize, JsonSchema)]
//! struct Greet {
//!     name: String,
//! }
//!
//! #[tenon_sdk::plugin(name = "greet-tool")]
//! fn apply(tools: Tools) -> Result<()> {
//!     tools.register(Tool::new("greet", async |args: Greet| Ok(format!("Hello, {}!", args.name))))
//! }
//!
//! let rig = Rig::new().with_agent();
//! rig.mount(PLUGIN);
//! assert_eq!(rig.tool("greet", json!({"name": "Ada"})).text, "Hello, Ada!");
//! rig.assert_unloads_cleanly();
//! ```
//!
//! A [`Rig`]'s methods block, and panic with the cause when something fails, so a test is a plain `#[test]`.

#[cfg(feature = "agent")]
mod agent;
mod clock;
mod leaks;
mod logs;
mod rig;
#[cfg(feature = "agent")]
mod script;

pub use rig::Rig;
#[cfg(feature = "agent")]
pub use script::{Reply, call, say};
pub use tenon_sdk::serde_json::json;
