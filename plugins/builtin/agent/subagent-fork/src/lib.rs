//! The subagent provider `fork`: a copy of the parent's finished turns.

use tenon_harness::prelude::*;
use tenon_harness::subagent::{Delegation, SubagentProvider, Subagents};

#[tenon_sdk::plugin(name = "subagent-fork")]
fn apply(subagents: Subagents, sessions: Sessions) -> Result<()> {
    let open =
        move |task: Delegation| Ok(sessions.fork(&task.parent.session.clone(), None, Some(task.parent.session))?.id);
    subagents.register_provider("fork", SubagentProvider { open: Callback::new(open) })
}
