//! Ends the running turns when the process does, while the plugins that write their logs are still there.

use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;

#[derive(Clone)]
pub struct Exit {
    pub launcher: Launcher,
    pub agents: Agents,
}

impl Exit {
    /// Cancels every turn if the process is ending, and gives their conversations. A swap cancels none.
    pub fn cancel_turns(&self) -> Result<Vec<String>> {
        let running = if self.launcher.is_exiting()? { self.agents.running()? } else { Vec::new() };
        running.iter().try_for_each(|session| self.agents.cancel(session, "user", false))?;
        Ok(running)
    }

    pub async fn close_turns(&self) -> Result<()> {
        for session in self.cancel_turns()? {
            self.agents.when_idle(&session).await?;
        }
        Ok(())
    }
}
