//! The subagent provider `spawn`: a blank conversation.

use tenon_harness::prelude::*;
use tenon_harness::subagent::{Delegation, SubagentProvider, Subagents};

#[tenon_sdk::plugin(name = "subagent-spawn")]
fn apply(subagents: Subagents, sessions: Sessions) -> Result<()> {
    let open = move |Delegation { parent, .. }| Ok(sessions.create(Some(parent.cwd), Some(parent.session))?.id);
    subagents.register_provider("spawn", SubagentProvider { open: Callback::new(open) })
}
