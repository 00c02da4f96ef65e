//! Provides `systemPrompt`, and tells the model of facts that have changed.

use tenon_harness::agent::{Admission, PreStep};
use tenon_harness::prelude::*;
use tenon_harness::prompt::{Assemble, Audience, Fact, Situation, SystemPromptService};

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
    SystemPrompt::provide(&ctx, Service(ctx.clone()))?;
    // Outermost, so that it sees the history as other listeners have left it, after a compaction for one.
    ctx.clone().listen().priority(1000).intercept(async move |step: PreStep, next: Next<PreStep>| {
        match next.run(&step).await? {
            Admission::Enter(input) if step.step > 1 || !input.is_empty() => {
                let news = changed_facts(&ctx, &sessions, Situation { agent: step.agent, tools: step.tools }).await?;
                Ok(Admission::Enter([news, input].concat()))
            }
            other => Ok(other),
        }
    })?;
    Ok(())
}

async fn changed_facts(ctx: &Context, sessions: &Sessions, situation: Situation) -> Result<Vec<Message>> {
    let mut facts = Vec::from_iter(Agent::view(Some(&situation.agent), ctx)?.registry::<Fact>()?.entries()?);
    facts.sort_by(|a, b| a.key.cmp(&b.key));
    let mut news = Vec::new();
    for fact in facts {
        let now = match fact.text.call_async(situation.clone()).await {
            Ok(now) => now,
            Err(error) => {
                warn!("`{}` stays as it was: {error:#}", fact.key);
                continue;
            }
        };
        if now.is_none() && fact.when_gone.is_none() {
            continue;
        }
        let seen = sessions.last_message(&situation.agent.session, &fact.key)?.map(|message| message.text());
        let now = now.or_else(|| fact.when_gone.clone().filter(|_| seen.is_some()));
        news.extend(now.filter(|now| Some(now) != seen.as_ref()).map(|now| Message::context(&fact.key, now)));
    }
    Ok(news)
}

struct Service(Context);

impl SystemPromptService for Service {
    async fn assemble(&self, audience: Audience) -> Result<String> {
        let view = Agent::view(Some(&audience.agent), &self.0)?;
        let all = view.registry::<Section>()?.entries()?.into_iter().map(|section| (section.key, section.value));
        let applies = |section: &Section| section.tool.as_ref().is_none_or(|tool| audience.tools.contains(tool));
        let mut sections = Vec::from_iter(all.filter(|(_, section)| applies(section)));
        sections.sort_by(|a, b| (a.1.order, &a.0).cmp(&(b.1.order, &b.0)));
        let assemble = Assemble { audience, sections };
        let mut sections = view.waterfall(&assemble, async |assemble| Ok(assemble.sections)).await?;
        if sections.iter().any(|(_, section)| section.complete) {
            sections.retain(|(_, section)| section.complete);
            if let [(one, _), (other, _), ..] = &sections[..] {
                bail!("the prompt sections `{one}` and `{other}` both claim to be complete");
            }
        }
        let texts = sections.iter().filter(|(_, section)| !section.text.trim().is_empty()).map(|(name, section)| {
            fill_in(section.text.trim(), &assemble.audience).with_context(|| format!("in the prompt section `{name}`"))
        });
        Ok(texts.collect::<Result<Vec<_>>>()?.join("\n\n"))
    }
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
