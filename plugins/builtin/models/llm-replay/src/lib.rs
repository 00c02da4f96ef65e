//! The provider `replay`: it plays a script or a stored log, with no key and no network.
//!
//! A request gets the reply after those that its history already has, so a swap or a resume keeps its place.

use std::path::{Path, PathBuf};
use std::time::Duration;
use tenon_harness::llm::{Adapter, Chunk, Failure, Finish, Model, Request};
use tenon_harness::message::{RequestedCall, Role};
use tenon_harness::paths;
use tenon_harness::prelude::*;
use tenon_harness::record::{AssistantMessage, Record};
use tenon_harness::transcript::Transcripts;
use tenon_sdk::futures_lite::stream;

const PROVIDER: &str = "replay";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The replies, in order.
    replies: Vec<Scripted>,
    /// A YAML or JSON list of replies, or a session's `log.jsonl`. They follow `replies`.
    file: Option<PathBuf>,
    /// The pause before each word.
    delay_ms: u64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Scripted {
    reasoning: String,
    text: String,
    calls: Vec<ScriptedCall>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    /// An object, or text that is passed as it is.
    #[serde(default)]
    arguments: Value,
}

#[tenon_sdk::plugin(name = "llm-replay")]
fn apply(llm: Llm, sessions: Sessions, Config(settings): Config<Settings>) -> Result<()> {
    let Settings { mut replies, file, delay_ms } = settings;
    if let Some(file) = file {
        replies.extend(read(&paths::expand(&file)?).with_context(|| format!("cannot replay {}", file.display()))?);
    }
    let transcripts = Transcripts::<usize>::new(sessions);
    let stream = Callback::new(move |request: Request| {
        let played =
            transcripts.fold(&request, |count, message| *count += usize::from(message.role == Role::Assistant))?;
        let chunks = match (&request.purpose, replies.get(played)) {
            (None, Some(reply)) => reply.chunks(played),
            (None, None) => no_reply(format!("it has {}, and all have been played", replies.len())),
            (Some(purpose), _) => no_reply(format!("it plays only turns, and this request is for `{purpose}`")),
        };
        Ok(Stream::new(stream::iter(chunks).then(move |chunk| async move {
            if delay_ms > 0 {
                tenon_sdk::tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            }
            Ok(chunk)
        })))
    });
    let model = Model { provider: PROVIDER.into(), id: PROVIDER.into(), context_window: None };
    llm.register(PROVIDER, Adapter { models: vec![model], secret: None, stream })
}

fn no_reply(cause: String) -> Vec<Chunk> {
    vec![Chunk::Failed(Failure::new("REPLAY_ENDED", format!("the script has no reply: {cause}")))]
}

fn read(file: &Path) -> Result<Vec<Scripted>> {
    let text = std::fs::read_to_string(file)?;
    if file.extension() != Some("jsonl".as_ref()) {
        return Ok(serde_yaml::from_str(text.trim_start_matches('\u{feff}'))?);
    }
    let mut replies = Vec::new();
    for (number, line) in (1..).zip(text.split_inclusive('\n')).skip(1).filter(|(_, line)| line.ends_with('\n')) {
        let record: Record = serde_json::from_str(line).with_context(|| format!("line {number} is no record"))?;
        let Some(AssistantMessage { message, .. }) = record.parse()? else { continue };
        let call =
            |call: &RequestedCall| ScriptedCall { name: call.name.clone(), arguments: call.arguments.clone().into() };
        let calls = message.calls().map(call).collect();
        replies.push(Scripted { reasoning: message.reasoning(), text: message.text(), calls });
    }
    replies.retain(|reply| !reply.text.is_empty() || !reply.calls.is_empty());
    Ok(replies)
}

impl Scripted {
    fn chunks(&self, number: usize) -> Vec<Chunk> {
        let words = |text: &str| Vec::from_iter(text.split_inclusive([' ', '，', '。']).map(String::from));
        let calls = self.calls.iter().enumerate().map(|(index, ScriptedCall { name, arguments })| {
            let arguments = match arguments {
                Value::Null => "{}".into(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let part = RequestedCall { id: format!("replay_{number}_{index}"), name: name.clone(), arguments };
            Chunk::ToolCall { index, part }
        });
        let reasoning = words(&self.reasoning).into_iter().map(Chunk::Reasoning);
        let text = words(&self.text).into_iter().map(Chunk::Text);
        reasoning.chain(text).chain(calls).chain([Chunk::Finish(Finish::Stop)]).collect()
    }
}
