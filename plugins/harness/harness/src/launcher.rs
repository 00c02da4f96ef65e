//! The process, as a front end sees it.
//!
//! ```
//! use tenon_harness::launcher::Launcher;
//! use tenon_harness::prelude::*;
//!
//! #[tenon_sdk::plugin(name = "echo")]
//! fn apply(ctx: Context, launcher: Launcher) -> Result<()> {
//!     ctx.spawn(async move {
//!         launcher.booted().await?;
//!         println!("{}", launcher.args()?.join(" "));
//!         launcher.exit(0)
//!     })?;
//!     Ok(())
//! }
//! ```

/// The `tenon` binary provides this. A plugin that injects it is a front end.
#[tenon_sdk::service(name = "launcher")]
pub trait LauncherService {
    /// The arguments that `tenon` did not take for itself.
    fn args(&self) -> Vec<String>;
    /// Disposes every plugin and then ends the process with this code. It returns at once.
    fn exit(&self, code: u8);
    /// Waits until every plugin has started and the boot can no longer fail. Call it from a task, not from `apply`.
    async fn booted(&self);
    /// Whether the process is ending, which tells that apart from a swap.
    fn is_exiting(&self) -> bool;
}
