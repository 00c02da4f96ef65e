//! Provides `skills`: the skills of all providers as one catalogue.

use std::cmp::Reverse;
use tenon_harness::prelude::*;
use tenon_harness::recent::Recent;
use tenon_harness::skill::{SkillInfo, SkillProvider, SkillsService, is_skill_name, skill_name};
use tenon_sdk::{Entries, Found};

#[tenon_sdk::plugin(name = "skill", provides(Skills))]
fn apply(ctx: Context) -> Result<()> {
    Skills::provide(&ctx, Service { ctx: ctx.clone(), views: Recent::default() }).map(drop)
}

struct Service {
    ctx: Context,
    views: Recent<Registry<SkillProvider>>,
}

impl Service {
    fn providers(&self, agent: &Option<Agent>) -> Result<Entries<SkillProvider>> {
        let session = agent.as_ref().map_or("", |agent| &agent.session);
        self.views.get(session, || Agent::view(agent.as_ref(), &self.ctx)?.registry())?.entries()
    }
}

/// The winner for each name, by name. With `partial`, a provider that fails is passed over.
async fn winners<'a>(
    providers: &'a [Found<SkillProvider>],
    agent: &Option<Agent>,
    partial: bool,
) -> Result<Vec<(SkillInfo, &'a Found<SkillProvider>)>> {
    let mut all = Vec::new();
    for provider in providers {
        let listed = provider.list.call_async(agent.clone()).await;
        match listed.with_context(|| format!("the skill provider `{}` failed", provider.key)) {
            Ok(listed) => all.extend(listed.into_iter().map(|skill| (skill, provider))),
            Err(error) if partial => warn!("{error:#}"),
            Err(error) => return Err(error),
        }
    }
    all.retain(|(skill, _)| is_skill_name(&skill.name));
    let standing = |(skill, provider): &(SkillInfo, &Found<SkillProvider>)| (Reverse(provider.tag.len()), skill.rank);
    all.sort_by(|a, b| (&a.0.name, standing(a)).cmp(&(&b.0.name, standing(b))));
    all.dedup_by(|later, earlier| later.0.name == earlier.0.name);
    Ok(all)
}

impl SkillsService for Service {
    async fn list(&self, agent: Option<Agent>) -> Result<Vec<SkillInfo>> {
        let providers = self.providers(&agent)?;
        Ok(winners(&providers, &agent, false).await?.into_iter().map(|(skill, _)| skill).collect())
    }

    async fn get(&self, agent: Option<Agent>, name: String) -> Result<Option<Skill>> {
        let providers = self.providers(&agent)?;
        let name = skill_name(&name);
        let found = winners(&providers, &agent, true).await?.into_iter().find(|(skill, _)| skill.name == name);
        let Some((skill, provider)) = found else { return Ok(None) };
        provider.get.call_async(skill).await.map(Some)
    }
}
