//! Provides `systemPrompt`, and tells the model of facts that have changed.

mod facts;

use facts::Facts;
use std::sync::{Arc, Mutex, PoisonError};
use tenon_harness::agent::{Admission, PreStep};
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Assemble, Audience, Situation, SystemPromptService};
use tenon_harness::recent::{Recent, is_at};

const IDENTITY: &str = "You are a helpful agent that runs in Tenon. Use the tools that you are given when they help, \
say so when something fails, and answer in the user's language. The working directory is {{cwd}}.";

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Replaces the section at order -100.
    identity: Option<String>,
    /// A section at order 0.
    persona: Option<String>,
}

#[tenon_sdk::plugin(name = "system-prompt", provides(SystemPrompt), intercepts(PreStep))]
fn apply(
    ctx: Context,
    sessions: Sessions,
    sections: Registry<Section>,
    Config(settings): Config<Settings>,
) -> Result<()> {
    sections.add("identity", Section::new(-100, settings.identity.unwrap_or_else(|| IDENTITY.into())))?;
    settings.persona.map(|persona| sections.add("persona", Section::new(0, persona))).transpose()?;
    SystemPrompt::provide(&ctx, Service { ctx: ctx.clone(), views: Recent::default() })?;
    let facts = Arc::new(Facts::new(ctx.clone(), sessions));
    // Outermost, so that it sees the history as other listeners have left it, after a compaction for one.
    ctx.listen().priority(1000).intercept(async move |step: PreStep, next: Next<PreStep>| {
        match next.run(&step).await? {
            Admission::Enter(input) if step.step > 1 || !input.is_empty() => {
                let news = facts.changed(Situation { agent: step.agent, tools: step.tools }).await?;
                Ok(Admission::Enter([news, input].concat()))
            }
            other => Ok(other),
        }
    })?;
    Ok(())
}

struct Service {
    ctx: Context,
    views: Recent<View>,
}

type Sections = Arc<[(String, Section)]>;

/// What reaches one agent.
struct View {
    events: Context,
    registry: Registry<Section>,
    /// The sections at one version of the registry.
    sorted: Mutex<Option<(u64, Sections)>>,
}

impl View {
    fn sections(&self) -> Result<Sections> {
        let sorted = || self.sorted.lock().unwrap_or_else(PoisonError::into_inner);
        let known = sorted().clone();
        if let Some((_, sections)) = known.filter(|(version, _)| is_at(&self.registry, *version)) {
            return Ok(sections);
        }
        let entries = self.registry.entries()?;
        let version = entries.version();
        let mut sections = Vec::from_iter(entries.into_iter().map(|section| (section.key, section.value)));
        sections.sort_by(|a, b| (a.1.order, &a.0).cmp(&(b.1.order, &b.0)));
        Ok(sorted().insert((version, sections.into())).1.clone())
    }
}

impl SystemPromptService for Service {
    async fn assemble(&self, audience: Audience) -> Result<String> {
        let view = self.views.get(&audience.agent.session, || {
            let events = Agent::view(Some(&audience.agent), &self.ctx)?;
            Ok(View { registry: events.registry()?, events, sorted: Mutex::default() })
        })?;
        let applies = |section: &Section| section.tool.as_ref().is_none_or(|tool| audience.tools.contains(tool));
        let all = view.sections()?;
        let sections = Vec::from_iter(all.iter().filter(|(_, section)| applies(section)));
        if !view.events.has_listeners_async::<Assemble>().await? {
            return join(sections, &audience);
        }
        let assemble = Assemble { audience, sections: sections.into_iter().cloned().collect() };
        let sections = view.events.waterfall(&assemble, async |assemble| Ok(assemble.sections)).await?;
        join(sections.iter().collect(), &assemble.audience)
    }
}

fn join(mut sections: Vec<&(String, Section)>, audience: &Audience) -> Result<String> {
    if sections.iter().any(|(_, section)| section.complete) {
        sections.retain(|(_, section)| section.complete);
        if let [(one, _), (other, _), ..] = &sections[..] {
            bail!("the prompt sections `{one}` and `{other}` both claim to be complete");
        }
    }
    let texts = sections.iter().filter(|(_, section)| !section.text.trim().is_empty()).map(|(name, section)| {
        fill_in(section.text.trim(), audience).with_context(|| format!("in the prompt section `{name}`"))
    });
    Ok(texts.collect::<Result<Vec<_>>>()?.join("\n\n"))
}

fn fill_in(mut template: &str, Audience { agent, settings, .. }: &Audience) -> Result<String> {
    let mut text = String::new();
    while let Some((before, after)) = template.split_once("{{") {
        template = after;
        if let Some(before) = before.strip_suffix('\\') {
            text.extend([before, "{{"]);
            continue;
        }
        let (variable, rest) = after.split_once("}}").context("`{{` is not closed; write `\\{{` for the braces")?;
        let value = match variable.trim() {
            "model" => settings.model.as_str().into(),
            "provider" => settings.provider.as_str().into(),
            "cwd" => agent.cwd.to_string_lossy(),
            other => bail!("`{other}` is not `model`, `provider` or `cwd`; write `\\{{{{` for the braces"),
        };
        text.extend([before, &value]);
        template = rest;
    }
    Ok(text + template)
}
