//! When the lists of tools and prompts change.

use std::time::SystemTime;
use tenon_harness::prelude::*;
use tenon_harness::skill::SkillProvider;
use tenon_harness::tools::ToolsChanged;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::sync::watch;

/// Each holds the time of its last change, or else that of this plugin's start.
#[derive(Clone)]
pub struct Changes {
    tools: watch::Receiver<SystemTime>,
    prompts: watch::Receiver<SystemTime>,
}

pub enum Changed {
    Tools,
    Prompts,
}

impl Changes {
    pub fn follow(ctx: &Context) -> Result<Self> {
        let (tools_changed, tools) = watch::channel(SystemTime::now());
        let (prompts_changed, prompts) = watch::channel(SystemTime::now());
        ctx.on(move |ToolsChanged| {
            tools_changed.send_replace(SystemTime::now());
            Ok(())
        })?;
        let providers = ctx.registry::<SkillProvider>()?;
        let mut version = providers.entries()?.version();
        ctx.spawn(async move {
            loop {
                version = providers.changed(version).await?;
                prompts_changed.send_replace(SystemTime::now());
            }
        })?;
        Ok(Self { tools, prompts })
    }

    /// The changes after `time`. Of those that are past, each list has at most one.
    pub fn since(&self, time: SystemTime) -> Self {
        let mut changes = self.clone();
        for list in [&mut changes.tools, &mut changes.prompts] {
            let changed_at = *list.borrow_and_update();
            if changed_at > time {
                list.mark_changed();
            }
        }
        changes
    }

    pub async fn next(&mut self) -> Option<Changed> {
        let tools = async { self.tools.changed().await.map(|()| Changed::Tools) };
        future::or(tools, async { self.prompts.changed().await.map(|()| Changed::Prompts) }).await.ok()
    }
}
