//! What the user can choose from, and which keys are missing.

use crate::Chat;
use std::collections::BTreeMap;
use std::path::PathBuf;
use tenon_harness::command;
use tenon_harness::credentials::Secret;
use tenon_harness::llm::{Model, ModelSettings, providers};
use tenon_harness::prelude::*;

/// It plays a script, so it is a choice only where the configuration has made it.
const REPLAY: &str = "replay";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Setup {
    models: Vec<Model>,
    default_model: ModelSettings,
    /// By provider.
    keys: BTreeMap<String, Key>,
    commands: Vec<(String, String)>,
    /// Where a new conversation works.
    cwd: PathBuf,
}

#[derive(Serialize)]
struct Key {
    name: String,
    missing: bool,
    /// `environment`, or the file that holds it.
    source: Option<String>,
    /// Whether storing another would take effect.
    writable: bool,
}

impl Chat {
    pub fn setup(&self) -> Result<Setup> {
        let key = |(provider, name): (String, String)| {
            let origin = self.credentials.describe(&name).ok();
            let writable = origin.as_ref().is_none_or(|origin| origin.writable);
            let source = origin.and_then(|origin| origin.source);
            (provider, Key { name, missing: source.is_none(), source, writable })
        };
        let default_model = self.llm.resolve(ModelSettings::default())?;
        let mut models = self.llm.models()?;
        models.retain(|model| model.provider != REPLAY || default_model.provider == REPLAY);
        Ok(Setup {
            models,
            default_model,
            keys: self.key_names()?.into_iter().map(key).collect(),
            commands: command::list(&self.ctx, None)?,
            cwd: tenon_harness::paths::working_folder().unwrap_or_default(),
        })
    }

    /// The page names a provider, so it can set no other secret.
    pub fn store_key(&self, provider: &str, key: Secret) -> Result<()> {
        let name = self.key_names()?.remove(provider).with_context(|| format!("`{provider}` needs no key"))?;
        let is_sendable = key.expose().trim().bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_sendable, "that has a space or a character that no key has");
        self.credentials.set(&name, key)?;
        self.live.change(|now| now.setup_version += 1);
        Ok(())
    }

    fn key_names(&self) -> Result<BTreeMap<String, String>> {
        Ok(providers(&self.ctx)?.into_iter().filter_map(|(provider, secret)| Some((provider, secret?))).collect())
    }
}
