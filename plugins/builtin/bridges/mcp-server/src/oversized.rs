//! Refuses a message that would take too much memory once it is parsed.

use rmcp::ErrorData;
use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use tenon_harness::prelude::*;

/// The error to answer with, if `message` is past the limits.
pub fn refusal(message: &[u8]) -> Option<ServerJsonRpcMessage> {
    let cause = tenon_harness::json::check_size(message).err()?;
    Some(JsonRpcMessage::error(ErrorData::invalid_request(cause.to_string(), None), id_of(message)))
}

/// Each type of id is tried by itself, since a `RequestId` first reads whatever is there into a tree.
fn id_of(message: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Head<Id> {
        id: Id,
    }
    if let Ok(Head { id }) = serde_json::from_slice(message) {
        return Some(RequestId::Number(id));
    }
    let Head::<String> { id } = serde_json::from_slice(message).ok()?;
    Some(RequestId::String(id.into()))
}
