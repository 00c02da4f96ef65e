//! Calls whose arguments a person typed as JSON.

use super::{Borrowed, PluginContext, Route, unknown_method};
use crate::codec::{self, invalid};
use crate::object::Object;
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
    let given: Option<serde_json::Map<String, Json>> = serde_json::from_str(args)
        .map_err(|error| invalid(format!("`{service}.{method}` takes a JSON object with {}: {error}", takes())))?;
    let given = Json::Object(given.unwrap_or_default());
    if let Some(name) = keys(&given).into_iter().find(|name| !known.contains(name)) {
        let near = did_you_mean(name, known.iter().copied());
        return Err(invalid(format!("`{service}.{method}` has no argument `{name}`; it takes {}{near}", takes())));
    }
    let typed = typed(contract, &described["args"], &given, "");
    Ok(codec::encode(
        &typed.map_err(|cause| invalid(format!("bad arguments for `{service}.{method}`: {cause}")))?,
        Vec::new(),
    ))
}

/// Says where `json` is of another type than its schema, which the provider's decoder cannot. It also turns the keys
/// of a map of integers, which JSON has to write as text, into integers.
fn typed(contract: &Json, schema: &Json, json: &Json, path: &str) -> Result<rmpv::Value, String> {
    let schema = match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([some, none]) if none["type"] == "null" && !json.is_null() => some,
        _ => schema,
    };
    let schema =
        schema["$ref"].as_str().and_then(|target| contract.pointer(target.strip_prefix('#')?)).unwrap_or(schema);
    let types: Vec<&str> =
        schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Json::as_str).collect();
    let fits = |kind: &&str| match *kind {
        "null" => json.is_null(),
        "boolean" => json.is_boolean(),
        "integer" => json.is_i64() || json.is_u64(),
        "number" => json.is_number(),
        "string" => json.is_string(),
        "array" => json.is_array(),
        _ => json.is_object(),
    };
    if !types.is_empty() && !types.iter().any(fits) {
        return Err(format!("`{path}` must be of the type {}", types.join(" or ")));
    }
    let inner =
        |schema, step: &str, json| typed(contract, schema, json, format!("{path}.{step}").trim_start_matches('.'));
    let numbered =
        schema["patternProperties"].as_object().into_iter().flatten().find(|(pattern, _)| pattern.ends_with(r"\d+$"));
    let field = |(key, json): (&String, _)| match (numbered, serde_json::from_str::<serde_json::Number>(key)) {
        (Some((_, schema)), Ok(number)) => Ok((untyped(&number), inner(schema, key, json)?)),
        _ => Ok((
            key.as_str().into(),
            inner(schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]), key, json)?,
        )),
    };
    match json {
        Json::Object(fields) => fields.iter().map(field).collect::<Result<_, String>>().map(rmpv::Value::Map),
        Json::Array(items) => {
            items.iter().enumerate().map(|(index, item)| inner(&schema["items"], &index.to_string(), item)).collect()
        }
        scalar => Ok(untyped(scalar)),
    }
}

fn untyped(scalar: &impl serde::Serialize) -> rmpv::Value {
    rmpv::ext::to_value(scalar).unwrap_or(rmpv::Value::Nil)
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
}
