//! The hooks around a conversation, a prompt and a turn.

use crate::file::Moment;
use crate::runner::{AGENT_TYPE, Occasion, Runner};
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tenon_harness::agent::{Admission, PreStep, TurnStarting, TurnStopping};
use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Logged, TurnStarted};
use tenon_harness::session::Deleted;
use tenon_harness::tools::Finished;

/// How often in a row hooks may keep a turn from ending, with no tool call between.
const MAX_STOP_BLOCKS: u32 = 8;

struct Turns {
    runner: Arc<Runner>,
    /// The conversations that have had a turn in this host.
    seen: Mutex<HashMap<String, Seen>>,
}

struct Seen {
    agent: Agent,
    /// Nothing until a hook has kept the running turn going.
    stop_blocks: Option<u32>,
}

pub fn listen(runner: &Arc<Runner>, launcher: Optional<Launcher>) -> Result<()> {
    let (ctx, turns) = (&runner.ctx, Arc::new(Turns { runner: runner.clone(), seen: Mutex::default() }));
    let [starting, prompting, stopping, working, deleting] = [(); 5].map(|()| turns.clone());
    ctx.on_async(async move |event| starting.start(event).await)?;
    if runner.has(&[Moment::UserPromptSubmit]) {
        ctx.listen().priority(100).intercept(async move |event, next| prompting.submit(event, next).await)?;
    }
    if runner.has(&[Moment::Stop, Moment::SubagentStop]) {
        ctx.on_async(async move |event| stopping.stop(event).await)?;
        ctx.on(move |Finished { call, .. }| {
            if let Some(seen) = working.seen.lock().get_mut(call.agent.as_ref().map_or("", |agent| &agent.session)) {
                seen.stop_blocks = seen.stop_blocks.and(Some(0));
            }
            Ok(())
        })?;
    }
    ctx.on(move |Deleted(session)| {
        deleting.seen.lock().remove(&session);
        Ok(())
    })?;
    let is_exiting = move || launcher.get().is_some_and(|launcher| launcher.is_exiting().unwrap_or(false));
    ctx.defer_async(async move || if is_exiting() { turns.end().await } else { Ok(()) }).map(drop)
}

impl Turns {
    fn agents(&self) -> Result<&Agents> {
        self.runner.agents.get().context("the hooks of a turn need `agents`")
    }

    fn source(&self, agent: &Agent, turn: u64) -> Result<&'static str> {
        let Some(sessions) = self.runner.sessions.get().filter(|_| turn > 1) else { return Ok("startup") };
        let header = sessions.describe(&agent.session)?.header;
        let own_turns = || sessions.read(&agent.session, header.seed_length, Some(vec![TurnStarted::TYPE.into()]));
        Ok(if header.forked_from.is_some() && own_turns()?.len() <= 1 { "fork" } else { "resume" })
    }

    async fn start(&self, TurnStarting { agent, turn }: TurnStarting) -> Result<()> {
        if self.seen.lock().insert(agent.session.clone(), Seen { agent: agent.clone(), stop_blocks: None }).is_some() {
            return Ok(());
        }
        self.runner.protect_scripts(&agent.cwd)?;
        let occasion = if agent.ancestors.is_empty() {
            let source = self.source(&agent, turn)?;
            Occasion::new(Moment::SessionStart, Some(&agent), &[source], json!({"source": source}))
        } else {
            Occasion::new(Moment::SubagentStart, Some(&agent), &[AGENT_TYPE], json!({}))
        };
        let answers = self.runner.fire(&occasion).await?;
        self.runner
            .context(&occasion, &answers)
            .into_iter()
            .try_for_each(|it| self.agents()?.inject(&agent.session, it))
    }

    async fn submit(&self, mut step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let prompts = step.messages.iter().filter(|message| message.is_from_user() && step.agent.ancestors.is_empty());
        for prompt in Vec::from_iter(prompts.map(Message::text)) {
            let occasion = Occasion::new(Moment::UserPromptSubmit, Some(&step.agent), &[], json!({"prompt": prompt}));
            let answers = self.runner.fire(&occasion).await?;
            if let Some(reason) = answers.iter().find_map(|(_, answer)| answer.block()) {
                // Only what the user typed is erased.
                for message in step.messages.into_iter().filter(|message| !message.is_from_user()) {
                    self.agents()?.inject(&step.agent.session, message)?;
                }
                return Ok(Admission::Reject(self.runner.redact(reason)));
            }
            step.messages.extend(self.runner.context(&occasion, &answers));
        }
        next.run(&step).await
    }

    async fn stop(&self, TurnStopping { agent, .. }: TurnStopping) -> Result<()> {
        let blocks = self.seen.lock().get(&agent.session).and_then(|seen| seen.stop_blocks);
        let last = self.runner.sessions.get().map(|sessions| sessions.last::<AssistantMessage>(&agent.session));
        let last = last.transpose()?.flatten().map(|last| last.message.text()).unwrap_or_default();
        let fields = json!({"stop_hook_active": blocks.is_some(), "last_assistant_message": last});
        let occasion = match agent.ancestors.is_empty() {
            true => Occasion::new(Moment::Stop, Some(&agent), &[], fields),
            false => Occasion::new(Moment::SubagentStop, Some(&agent), &[AGENT_TYPE], fields),
        };
        let answers = self.runner.fire(&occasion).await?;
        let reasons = answers.iter().filter_map(|(_, answer)| Some(self.runner.message(&occasion, answer.block()?)));
        let feedback = Vec::from_iter(reasons.chain(self.runner.context(&occasion, &answers)));
        if feedback.is_empty() || answers.iter().any(|(_, answer)| answer.stop.is_some()) {
            return Ok(());
        }
        if blocks >= Some(MAX_STOP_BLOCKS) {
            warn!("the turn ends although a hook objects: hooks have kept it going {MAX_STOP_BLOCKS} times in a row");
            return Ok(());
        }
        let stop_blocks = Some(blocks.unwrap_or(0) + 1);
        self.seen.lock().insert(agent.session.clone(), Seen { agent: agent.clone(), stop_blocks });
        feedback.into_iter().try_for_each(|message| self.agents()?.steer(&agent.session, message))
    }

    async fn end(&self) -> Result<()> {
        let agents = std::mem::take(&mut *self.seen.lock()).into_values().map(|seen| seen.agent);
        let ending = |agent| Occasion::new(Moment::SessionEnd, Some(&agent), &["other"], json!({"reason": "other"}));
        let occasions = Vec::from_iter(agents.filter(|agent| agent.ancestors.is_empty()).map(ending));
        let fired = join_all(Vec::from_iter(occasions.iter().map(|occasion| self.runner.fire(occasion)))).await;
        fired.into_iter().try_for_each(|answers| answers.map(drop))
    }
}
