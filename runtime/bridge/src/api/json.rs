//! Calls whose arguments a person typed as JSON.

use super::{Borrowed, PluginContext, Route, unknown_method};
use crate::codec::{self, Key, Refusal, Shape, invalid};
use crate::object::Object;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value as Json;
use std::sync::Arc;
use tenon_kernel::{Context, Fault, Handle, Request, Value, did_you_mean, invoke};

/// Calls a method of the service `name`, as `context` sees it, with arguments by name, and returns the result. One
/// that is a stream is read for as long as `on_item` returns `true`, and gives `None`.
pub async fn call_service_json(
    context: &Context,
    name: &str,
    method: &str,
    args: &str,
    on_item: impl FnMut(String) -> bool,
) -> Result<Option<String>, Fault> {
    let binding = context.service(name, None, false)?;
    let provider = std::future::poll_fn(|cx| binding.resolve(None, crate::hazard::nesting(), cx.waker(), None)).await?;
    let contract = provider.entries().first().and_then(|entry| entry.contract().cloned());
    drop(provider);
    let args =
        match contract.as_ref().map(|contract| contract.json()).filter(|contract| contract["methods"].is_object()) {
            Some(contract) => arguments(contract, name, method, args)?,
            None => codec::from_json(args.as_bytes())?,
        };
    call(context, Arc::new(Object::Route(Route::service(binding))), method, args, on_item).await
}

async fn call(
    context: &Context,
    target: Handle,
    method: &str,
    args: Value,
    mut on_item: impl FnMut(String) -> bool,
) -> Result<Option<String>, Fault> {
    let text = |value: &Value| codec::to_json(&value.bytes).map(|json| String::from_utf8_lossy(&json).into_owned());
    let caller: Handle = PluginContext::new(context.clone(), &crate::Module::linked()).into_handle();
    let nothing = Value::default();
    let result = invoke(&Borrowed(target), Request { caller: Some(&caller), ..Request::new(method, &args) }).await?;

    #[derive(serde::Deserialize)]
    struct Stream {
        #[serde(rename = "$stream")]
        handle: codec::Ref,
    }
    // Serde would also read it from an array.
    let is_map_of_one = result.bytes.starts_with(&[0x81]);
    let stream = codec::decode::<Stream>(&result.bytes)
        .ok()
        .filter(|_| is_map_of_one)
        .and_then(|stream| result.handles.get(stream.handle.index));
    let Some(stream) = stream.cloned().map(Borrowed) else { return text(&result).map(Some) };
    loop {
        let item = invoke(&stream, Request { caller: Some(&caller), ..Request::new("next", &nothing) }).await?;
        // An item comes as an array of one, so that it differs from the end even when it is nil.
        let Some(json) = text(&item)?.strip_prefix('[').and_then(|json| json.strip_suffix(']')).map(str::to_owned)
        else {
            return Ok(None);
        };
        if !on_item(json) {
            return Ok(None);
        }
    }
}

fn keys(map: &Json) -> Vec<&str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

/// A provider ignores an argument that it does not know, so that services can grow. One that a person typed is a slip.
fn arguments(contract: &Json, service: &str, method: &str, args: &str) -> Result<Value, Fault> {
    let methods = &contract["methods"];
    let described =
        methods.get(method).ok_or_else(|| unknown_method(&format!("`{service}`"), method, &keys(methods)))?;
    let known = keys(&described["args"]["properties"]);
    let takes = || if known.is_empty() { "no arguments".into() } else { format!("`{}`", known.join("`, `")) };
    let no_object = |error| invalid(format!("`{service}.{method}` takes a JSON object with {}: {error}", takes()));

    let args = if args.trim() == "null" { "{}" } else { args };
    let unknown = serde_json::Deserializer::from_str(args).deserialize_map(FirstUnknownKey(&known));
    if let Some(name) = unknown.map_err(no_object)? {
        let near = did_you_mean(&name, known.iter().copied());
        return Err(invalid(format!("`{service}.{method}` has no argument `{name}`; it takes {}{near}", takes())));
    }
    match codec::transcode(args.as_bytes(), Some(Shape::new(contract, &described["args"]))) {
        Ok(bytes) => Ok(Value { bytes: bytes.into(), handles: Vec::new() }),
        Err(Refusal::Syntax(error)) => Err(no_object(error)),
        Err(Refusal::Unfit(cause)) => Err(invalid(format!("bad arguments for `{service}.{method}`: {cause}"))),
    }
}

/// Finds the first of an object's keys that is none of these.
struct FirstUnknownKey<'a>(&'a [&'a str]);

impl<'de> Visitor<'de> for FirstUnknownKey<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut unknown = None;
        while let Some((Key(key), IgnoredAny)) = entries.next_entry()? {
            if unknown.is_none() && !self.0.contains(&key.as_ref()) {
                unknown = Some(key.into_owned());
            }
        }
        Ok(unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    fn contract() -> Json {
        let stock = serde_json::json!({"type": "object", "patternProperties": {r"^\d+$": {"type": "integer"}}});
        serde_json::json!({"methods": {"count": {"args": {"type": "object", "properties": {"stock": {"$ref": "#/$defs/Stock"}}}}}, "$defs": {"Stock": stock}})
    }

    #[test]
    fn integer_keys_arrive_as_integers() {
        let args = arguments(&contract(), "shop", "count", r#"{"stock": {"7": 2}}"#).unwrap();
        let decoded: BTreeMap<String, BTreeMap<u32, u8>> = codec::decode(&args.bytes).unwrap();
        assert_eq!(decoded["stock"], [(7, 2)].into());
    }

    #[test]
    fn a_wrong_type_is_named_by_its_path() {
        let fault = arguments(&contract(), "shop", "count", r#"{"stock": {"7": "two"}}"#).err().unwrap();
        assert_eq!(fault.message, "bad arguments for `shop.count`: `stock.7` must be of the type integer");
    }

    #[test]
    fn each_length_is_encoded_as_a_tree_would_be() {
        for length in [0, 1, 15, 16, 65_535, 65_536] {
            let list = Json::from_iter((0..length).map(|n| n - 40));
            let map = Json::from_iter((0..length).map(|n| (format!("k\n{n:05}"), Json::from(f64::from(n) / 4.0))));
            let tree = serde_json::json!([list, {"inner": map}, [null, true, "\u{e9}\"", u64::MAX]]);
            let streamed = codec::from_json(tree.to_string().as_bytes()).unwrap();
            assert!(streamed.bytes == codec::encode(&tree, Vec::new()).bytes, "{length}");
        }
    }

    #[test]
    fn only_what_a_provider_allocates_for_counts_towards_the_limit() {
        let list_of = |items: Json| serde_json::json!({"type": "array", "items": items});
        let point = serde_json::json!({"type": "object", "properties": {"x": {}, "y": {}}});
        let properties = serde_json::json!({
            "bytes": list_of(serde_json::json!({"type": "integer"})),
            "points": list_of(point),
            "anything": true,
        });
        let contract = serde_json::json!({"methods": {"take": {"args": {"properties": properties}}}});
        let call = |name: &str, item: &str, count| {
            let args = format!(r#"{{"{name}": [{}]}}"#, vec![item; count].join(","));
            arguments(&contract, "sink", "take", &args).map(drop).map_err(|fault| fault.message.to_string())
        };
        assert_eq!(call("bytes", "0", 1_000_001), Ok(()));
        assert_eq!(call("points", r#"{"x":0,"y":0}"#, 400_000), Ok(()));
        assert_eq!(call("anything", "0", 1_000_000), Ok(()));
        let refusal = "bad arguments for `sink.take`: their lists and maps may have 1000000 items at most";
        assert_eq!(call("anything", "0", 1_000_001), Err(refusal.into()));
        assert_eq!(call("anything", r#"{"x":0,"y":0}"#, 400_000), Err(refusal.into()));
    }
}
