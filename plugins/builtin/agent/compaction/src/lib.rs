//! Shortens what the model sees of a long conversation: under pressure, after an overflow, and for `/compact`.
//! It only ever appends to the log.

mod shorten;
mod summary;

use std::num::NonZeroU64;
use std::sync::Arc;
use tenon_harness::agent::{ChooseModel, Recovery, RequestFailed};
use tenon_harness::command::{Command, Invocation};
use tenon_harness::llm::{ModelSettings, RequestHeader};
use tenon_harness::prelude::*;
use tenon_harness::prompt::Fact;
use tenon_harness::record::{Logged, StepStarted, UserMessage};

const OVERFLOW: &str = "CONTEXT_WINDOW_EXCEEDED";
const CANCELLED: &str = "it was cancelled";

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether it happens without `/compact`.
    auto: bool,
    /// The share of the model's context window at which it begins.
    threshold_ratio: f64,
    /// The share of the window, at the end of the conversation, that is not summarised.
    retain_ratio: f64,
    /// The most tokens of a summary.
    max_summary_tokens: NonZeroU64,
}

impl Default for Settings {
    fn default() -> Self {
        let max_summary_tokens = const { NonZeroU64::new(8192).unwrap() };
        Self { auto: true, threshold_ratio: 0.8, retain_ratio: 0.16, max_summary_tokens }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    Pressure,
    Overflow,
    Manual,
}

#[derive(Serialize, Deserialize)]
struct Started {
    trigger: Trigger,
    tokens: u64,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Logged for Started {
    const TYPE: &'static str = "compaction/start";
}

impl Logged for Ended {
    const TYPE: &'static str = "compaction/end";
}

#[tenon_sdk::plugin(name = "compaction", intercepts(ChooseModel))]
fn apply(ctx: Context, sessions: Sessions, llm: Llm, agents: Agents, Config(settings): Config<Settings>) -> Result<()> {
    let Settings { auto, threshold_ratio, retain_ratio, .. } = settings;
    let is_ordered = 0.0 <= retain_ratio && retain_ratio < threshold_ratio && threshold_ratio <= 1.0;
    ensure!(is_ordered, "expected 0 ≤ `retainRatio` < `thresholdRatio` ≤ 1");
    let compactor = Arc::new(Compactor { ctx: ctx.clone(), sessions, llm, settings });
    let (pressed, overflowed) = (compactor.clone(), compactor.clone());
    let run = Callback::new_async(async move |Invocation { agent, arguments }| {
        let (session, sessions) = (agent.session.clone(), compactor.sessions.clone());
        let before = sessions.context_tokens(&session)?;
        let work = Callback::new_async(async move |()| compactor.on_command(&agent, &arguments).await);
        agents.between_turns(&session, work).await?;
        Ok(format!("Compacted from about {before} tokens to {}.", sessions.context_tokens(&session)?))
    });
    let description = "Summarise the older part of the conversation; more words say what to keep".into();
    ctx.registry()?.add("compact", Command { description, run })?;
    if !auto {
        return Ok(());
    }
    // Outermost, to know the model that others have chosen. By now the step's input is in the history.
    ctx.listen().priority(1000).intercept(async move |choice: ChooseModel, next: Next<ChooseModel>| {
        let model = next.run(&choice).await?;
        if let Err(error) = pressed.on_request(&choice.agent, &model).await {
            warn!("the conversation was not compacted: {error:#}");
        }
        Ok(model)
    })?;
    ctx.on_async(async move |RequestFailed { agent, failure, .. }| {
        if failure.code != OVERFLOW {
            return Ok(None);
        }
        let recovery = overflowed.on_overflow(&agent).await;
        Ok(recovery.inspect_err(|error| warn!("the conversation was not compacted: {error:#}")).unwrap_or(None))
    })?;
    Ok(())
}

struct Compactor {
    ctx: Context,
    sessions: Sessions,
    llm: Llm,
    settings: Settings,
}

/// One compaction under way. Its end is logged also if it is cancelled.
struct Job<'a> {
    parts: &'a Compactor,
    agent: &'a Agent,
    model: ModelSettings,
    trigger: Trigger,
    /// How many tokens fit, as far as is known.
    room: u64,
    /// What the user wants the summary to keep.
    focus: &'a str,
    error: Option<String>,
}

fn share(tokens: u64, ratio: f64) -> u64 {
    (tokens as f64 * ratio) as u64
}

impl Compactor {
    fn window(&self, model: &ModelSettings) -> Result<Option<u64>> {
        let offered = self.llm.models()?.into_iter().filter(|known| known.provider == model.provider);
        Ok(offered.min_by_key(|known| known.id != model.model).and_then(|known| known.context_window))
    }

    async fn on_request(&self, agent: &Agent, model: &ModelSettings) -> Result<()> {
        let Some(window) = self.window(model)? else { return Ok(()) };
        let (tokens, threshold) =
            (self.sessions.context_tokens(&agent.session)?, share(window, self.settings.threshold_ratio));
        if tokens < threshold {
            return Ok(());
        }
        // What has just failed to relieve the pressure is not tried again at every step.
        let is_futile = |last: Ended| last.tokens >= threshold && tokens.abs_diff(last.tokens) < window / 20;
        let last = self.sessions.last::<Ended>(&agent.session)?;
        if last.filter(|last| last.error.as_deref() != Some(CANCELLED)).is_some_and(is_futile) {
            return Ok(());
        }
        self.begin(agent, model.clone(), Trigger::Pressure, "")?.run().await
    }

    /// The request is made again only if the history has shrunk, and once for each step.
    async fn on_overflow(&self, agent: &Agent) -> Result<Option<Recovery>> {
        let (sessions, session) = (&self.sessions, &agent.session);
        let step = sessions.latest(session, StepStarted::TYPE)?.map_or(0, |step| step.seq);
        if let Some(last) = sessions.latest(session, Started::TYPE)?.filter(|last| last.seq > step)
            && last.parse::<Started>()?.is_some_and(|started| started.trigger == Trigger::Overflow)
        {
            return Ok(None);
        }
        let model = sessions.last::<RequestHeader>(session)?.unwrap_or_default().settings;
        let before = sessions.context_tokens(session)?;
        match self.begin(agent, model, Trigger::Overflow, "")?.run().await {
            Err(error) if sessions.context_tokens(session)? >= before => Err(error),
            _ => Ok(Some(Recovery::Retry)),
        }
    }

    async fn on_command(&self, agent: &Agent, focus: &str) -> Result<()> {
        let model = self.llm.resolve(self.sessions.last(&agent.session)?.unwrap_or_default())?;
        self.begin(agent, model, Trigger::Manual, focus)?.run().await
    }

    fn begin<'a>(
        &'a self,
        agent: &'a Agent,
        model: ModelSettings,
        trigger: Trigger,
        focus: &'a str,
    ) -> Result<Job<'a>> {
        let tokens = self.sessions.context_tokens(&agent.session)?;
        // After an overflow the real window is smaller than the history, whatever the config says.
        let room =
            self.window(&model)?.unwrap_or(u64::MAX).min(if trigger == Trigger::Pressure { u64::MAX } else { tokens });
        self.sessions.log(&agent.session, &Started { trigger, tokens })?;
        Ok(Job { parts: self, agent, model, trigger, room, focus, error: Some(CANCELLED.into()) })
    }
}

impl Job<'_> {
    async fn run(mut self) -> Result<()> {
        let facts = self.facts()?;
        let outcome = self.shrink().await;
        self.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        // Between turns, the next step restores them.
        if self.trigger != Trigger::Manual {
            self.restore(facts)?;
        }
        outcome
    }

    async fn shrink(&self) -> Result<()> {
        let Compactor { sessions, settings, .. } = self.parts;
        let is_relieved =
            |ratio| Ok::<_, Error>(sessions.context_tokens(&self.agent.session)? < share(self.room, ratio));
        // A small gain would bring the next compaction, which costs the provider's cache, within a few steps.
        let ample = (settings.threshold_ratio + settings.retain_ratio) / 2.0;
        if self.trigger != Trigger::Manual {
            shorten::results(sessions, &self.agent.session, self.trigger == Trigger::Pressure)?;
            if is_relieved(ample)? {
                return Ok(());
            }
        }
        while !self.summarise().await? {}
        Ok(())
    }

    /// What the model has been told of instructions, skills and the like.
    fn facts(&self) -> Result<Vec<Message>> {
        let Compactor { ctx, sessions, .. } = self.parts;
        let facts = Agent::view(Some(self.agent), ctx)?.registry::<Fact>()?.entries()?;
        facts.iter().filter_map(|fact| sessions.last_message(&self.agent.session, &fact.key).transpose()).collect()
    }

    /// The request that follows must not go without them.
    fn restore(&self, facts: Vec<Message>) -> Result<()> {
        let (sessions, session) = (&self.parts.sessions, &self.agent.session);
        for message in facts {
            if sessions.last_message(session, &message.source)?.is_none() {
                sessions.log(session, &UserMessage { message })?;
            }
        }
        Ok(())
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let (sessions, session, error) = (&self.parts.sessions, &self.agent.session, self.error.take());
        if let Err(error) =
            sessions.context_tokens(session).and_then(|tokens| sessions.log(session, &Ended { tokens, error }))
        {
            warn!("the end of a compaction was not logged: {error:#}");
        }
    }
}
