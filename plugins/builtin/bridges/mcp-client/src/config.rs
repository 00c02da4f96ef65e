//! A row's servers: its own, or those of an `mcpServers` file.

use crate::file;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tenon_harness::host::Host;
use tenon_harness::prelude::*;
use tenon_harness::tool::is_tool_name;
use tenon_harness::{foreign, paths};

const MAX_NAME: usize = 32;
const TRANSPORTS: [&str; 3] = ["stdio", "http", "streamablehttp"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The server's name in those of its tools; by default the row's id. With `file`, the only server to take from it.
    server_name: Option<String>,
    /// A JSON file of servers, such as `.mcp.json`, in place of `command` or `url`.
    file: Option<PathBuf>,
    /// A program that serves over stdio.
    command: Option<String>,
    /// Its arguments.
    args: Vec<String>,
    /// Variables for it. It inherits none whose name suggests a secret.
    env: BTreeMap<String, String>,
    /// Its working directory; by default `mcp` in Tenon's home. With `file`, that of the servers that name none.
    cwd: Option<String>,
    /// A server that speaks streamable HTTP.
    url: Option<String>,
    /// Headers for each request to it.
    headers: BTreeMap<String, String>,
    /// How long a call may take; by default a minute.
    tool_call_timeout_ms: Option<NonZeroU64>,
    /// How long connecting and listing the tools may take; by default a minute.
    connect_timeout_ms: Option<NonZeroU64>,
    /// For how long after the row's start a turn waits for its tools; by default 3 seconds.
    startup_wait_ms: Option<u64>,
    /// What to do when the connection is lost.
    reconnect: Reconnect,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Reconnect {
    /// The first pause. Each is twice the last.
    pub initial_delay_ms: u64,
    /// The longest pause.
    pub max_delay_ms: u64,
    /// After this many failures in a row, its tools are withdrawn.
    pub max_attempts: u32,
}

impl Default for Reconnect {
    fn default() -> Self {
        Self { initial_delay_ms: 500, max_delay_ms: 30_000, max_attempts: 10 }
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub call: Duration,
    pub connect: Duration,
    pub startup_wait: Duration,
    pub reconnect: Reconnect,
}

/// A server as an `mcpServers` file gives it. Other programs keep keys of their own there.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    kind: Option<String>,
    disabled: bool,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    cwd: Option<String>,
    /// Where it runs without a `cwd`, and where a relative one starts; nothing for a folder of Tenon's own.
    #[serde(skip)]
    base: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
}

impl Address {
    /// The folder that was named for it, if one was. The host's own is not the default, since `npx`, `uvx` and
    /// `python -m` take code from there, which the agent or a stranger's repository may have put in it.
    pub fn folder(&self) -> Result<Option<PathBuf>> {
        let Some(cwd) = &self.cwd else { return Ok(self.base.clone()) };
        folder(cwd, self.base.as_deref()).map(Some)
    }

    /// They run outside the sandbox, and again at each reconnection. What cannot be filled in fails when it is started.
    pub fn protect_scripts(&self, ctx: &Context) -> Result<()> {
        let words = self.command.iter().chain(&self.args).filter_map(|word| expand(word, None).ok());
        foreign::protect_scripts(ctx, &self.folder().ok().flatten().map_or_else(own_folder, Ok)?, words)
    }

    pub fn check(&self) -> Result<()> {
        if let Some(kind) = self.kind.as_deref().map(str::trim).filter(|kind| !kind.is_empty()) {
            let is_known = TRANSPORTS.contains(&kind.to_lowercase().replace(['-', '_'], "").as_str());
            ensure!(is_known, "`{kind}` is not supported");
        }
        match (&self.command, &self.url) {
            (Some(_), None) => ensure!(self.headers.is_empty(), "`headers` go with `url`, not with `command`"),
            (None, Some(url)) if !url.contains("${") => drop(tenon_http::parse_url(url).context("`url`")?),
            (None, Some(_)) => {}
            _ => bail!("give either `command` or `url`"),
        }
        Ok(())
    }
}

pub fn own_folder() -> Result<PathBuf> {
    Ok(paths::home()?.join("mcp"))
}

fn folder(template: &str, base: Option<&Path>) -> Result<PathBuf> {
    let named = PathBuf::from(expand(template, None)?);
    paths::expand(&if named.starts_with("~") { named } else { base.unwrap_or(".".as_ref()).join(named) })
}

impl Settings {
    pub fn timing(&self) -> Timing {
        let or_a_minute = |ms: Option<NonZeroU64>| Duration::from_millis(ms.map_or(60_000, NonZeroU64::get));
        Timing {
            call: or_a_minute(self.tool_call_timeout_ms),
            connect: or_a_minute(self.connect_timeout_ms),
            startup_wait: Duration::from_millis(self.startup_wait_ms.unwrap_or(3000)),
            reconnect: self.reconnect,
        }
    }

    pub fn servers(&self, ctx: &Context, host: Option<&Host>) -> Result<Vec<(String, Address)>> {
        let Self { server_name, file, command, args, env, cwd, url, headers, .. } = self;
        let has_process_keys = !args.is_empty() || !env.is_empty();
        let Some(file) = file else {
            let (args, env, headers) = (args.clone(), env.clone(), headers.clone());
            let own = Address {
                command: command.clone(),
                args,
                env,
                cwd: cwd.clone(),
                url: url.clone(),
                headers,
                ..<_>::default()
            };
            ensure!(command.is_some() || url.is_some(), "give `command`, `url` or `file`");
            own.check()?;
            ensure!(
                url.is_none() || !(has_process_keys || cwd.is_some()),
                "`args`, `env` and `cwd` go with `command`, not with `url`"
            );
            let name = server_name.clone().map_or_else(|| ctx.id(), Ok)?;
            ensure!(
                is_tool_name(&name) && name.len() <= MAX_NAME,
                "{name:?} is no server's name; set `serverName` to 1 to {MAX_NAME} letters, digits, `_` or `-`"
            );
            return Ok(vec![(name, own)]);
        };
        ensure!(
            command.is_none() && url.is_none() && headers.is_empty() && !has_process_keys,
            "`file` describes the servers, so the row cannot too"
        );
        self.servers_in(file, foreign::read_settings(ctx, host, file)?)
    }

    /// An entry that cannot be used is left out, unless it is the one that the row asks for.
    fn servers_in(&self, path: &Path, contents: file::Object) -> Result<Vec<(String, Address)>> {
        let path = paths::expand(path)?;
        let mut entries = file::entries(contents).with_context(|| format!("cannot use {}", path.display()))?;
        if let Some(only) = &self.server_name {
            let known = Vec::from_iter(entries.keys().cloned()).join(", ");
            entries.retain(|name, _| name == only);
            ensure!(!entries.is_empty(), "{} has no server `{only}`; it has: {known}", path.display());
        }
        let parent = path.parent().unwrap_or(&path);
        let base = match &self.cwd {
            Some(cwd) => Some(folder(cwd, None)?),
            // That is the name of a project's own file.
            None => path.ends_with(".mcp.json").then(|| parent.to_owned()),
        };
        let mut usable = Vec::new();
        for (name, entry) in entries {
            let which = format!("the server `{name}` in {}", path.display());
            match file::address(entry, parent) {
                Ok(Some(address)) => usable.push((name, Address { base: base.clone(), ..address })),
                Ok(None) => {}
                Err(error) if self.server_name.is_some() => return Err(error.context(which)),
                Err(error) => warn!("{which} is left out: {error:#}"),
            }
        }
        Ok(usable)
    }
}

/// Fills in `${NAME}` and `${NAME:-default}` from the environment, and with `secrets` from those too. A project's
/// `.env` is among the secrets, so they must not decide what is run or where a request goes.
pub fn expand(mut template: &str, secrets: Option<&Credentials>) -> Result<String> {
    let mut text = String::new();
    while let Some((before, (variable, after))) =
        template.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = variable.split_once(":-").map_or((variable, None), |(name, or)| (name, Some(or)));
        // What is resolved as a secret is redacted from then on, which would not do for `HOME`.
        let value = match secrets.filter(|_| tenon_spawn::is_secret(name.as_ref())) {
            Some(secrets) => secrets.resolve(name)?.map(|secret| secret.expose().to_owned()),
            None => std::env::var(name).ok().filter(|value| !value.is_empty()),
        };
        text.extend([before, value.as_deref().or(default).with_context(|| format!("the variable {name} is not set"))?]);
        template = after;
    }
    Ok(text + template)
}
