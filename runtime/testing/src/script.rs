//! A model that says what a test tells it to.

use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use tenon_harness::llm::{Adapter, Chunk, Failure, Finish, Model, Request};
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;

pub const PROVIDER: &str = "script";

/// One reply of the scripted model, from [`say`] or [`call`].
#[derive(Debug)]
pub struct Reply(Chunk);

/// A reply that is `text`, and so ends the turn.
///
/// ```
/// # use tenon_testing::{Rig, say};
/// let rig = Rig::new().with_agent();
/// assert_eq!(rig.turn("Hi", [say("Hello")]), "user: Hi\nmodel: Hello\n");
/// ```
pub fn say(text: &str) -> Reply {
    Reply(Chunk::Text(text.into()))
}

/// A reply that calls a tool. [`Rig::turn`](crate::Rig::turn) has an example.
pub fn call(tool: &str, arguments: Value) -> Reply {
    let part = RequestedCall { id: "call".into(), name: tool.into(), arguments: arguments.to_string() };
    Reply(Chunk::ToolCall { index: 0, part })
}

/// The replies that are still to come.
pub type Script = Arc<Mutex<VecDeque<Reply>>>;

pub fn adapter(script: Script) -> Adapter {
    let stream = Callback::new(move |request: Request| {
        let next = if request.purpose.is_none() { script.lock().pop_front() } else { None };
        Ok(Stream::iter(match next {
            Some(Reply(chunk)) => vec![chunk, Chunk::Finish(Finish::Stop)],
            None => vec![Chunk::Failed(Failure::new("SCRIPT_ENDED", "the script has no reply for this request"))],
        }))
    });
    Adapter {
        models: vec![Model { provider: PROVIDER.into(), id: PROVIDER.into(), context_window: None }],
        secret: None,
        stream,
    }
}
