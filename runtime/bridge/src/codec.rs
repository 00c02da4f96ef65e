//! The value encoding, MessagePack, for the few values that the host reads or writes itself.

mod json;
mod shape;

pub(crate) use json::{Key, Refusal, transcode};
pub(crate) use shape::Shape;

use serde::{Deserialize, Serialize};
use tenon_kernel::{Fault, FaultKind, Handle, Request, Value};

pub(crate) const NIL: &[u8] = &[0xc0];

/// How a value refers to one of its handles.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ref {
    #[serde(rename = "$handle")]
    pub index: usize,
}

impl Ref {
    pub fn get(self, request: &Request<'_>) -> Result<Handle, Fault> {
        request.handles.get(self.index).cloned().ok_or_else(|| invalid(format!("there is no handle {}", self.index)))
    }
}

pub(crate) fn invalid(cause: impl ToString) -> Fault {
    Fault::new(FaultKind::Invalid, cause.to_string())
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fault> {
    rmp_serde::from_slice(if bytes.is_empty() { NIL } else { bytes }).map_err(invalid)
}

pub(crate) fn encode(data: &impl Serialize, handles: Vec<Handle>) -> Value {
    let mut value = Value { handles, ..Value::default() };
    rmp_serde::encode::write_named(&mut value.bytes, data)
        .expect("the host's own types encode, and memory does not fail");
    value
}

/// A value that is one handle.
pub(crate) fn handle(handle: Handle) -> Value {
    encode(&Ref { index: 0 }, vec![handle])
}

pub(crate) fn from_json(json: &[u8]) -> Result<Value, Fault> {
    match transcode(json, None) {
        Ok(bytes) if bytes == NIL => Ok(Value::default()),
        Ok(bytes) => Ok(Value { bytes: bytes.into(), handles: Vec::new() }),
        Err(Refusal::Syntax(error)) => Err(invalid(format!("bad JSON: {error}"))),
        Err(Refusal::Unfit(cause)) => Err(invalid(cause)),
    }
}

pub(crate) fn to_json(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut json = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 64);
    let mut reader = rmp_serde::Deserializer::from_read_ref(if bytes.is_empty() { NIL } else { bytes });
    serde_transcode::transcode(&mut reader, &mut serde_json::Serializer::new(&mut json))
        .map_err(|error| invalid(format!("the value has no JSON form: {error}")))?;
    Ok(json)
}
