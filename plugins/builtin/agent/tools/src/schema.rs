//! Validation against JSON Schemas, each compiled once.

use jsonschema::Validator;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tenon_harness::prelude::*;

/// Schemas of tools that are long gone are forgotten when there are this many.
const REMEMBERED: usize = 1024;
const MAX_VIOLATIONS: usize = 20;

#[derive(Clone, Default)]
pub struct Schemas(Arc<Mutex<HashMap<String, Arc<Validator>>>>);

impl Schemas {
    /// What is wrong with `value`, if anything. It fails if the schema is at fault.
    pub fn violations(&self, schema: &str, value: &Value) -> Result<Option<String>> {
        let validator = self.validator(schema).context("the tool's schema is not valid")?;
        if validator.is_valid(value) {
            return Ok(None);
        }
        let describe = |error: jsonschema::ValidationError<'_>| {
            // The value is left out, since it may be long and the model has just written it.
            let (path, cause) = (error.instance_path().to_string(), error.masked());
            if path.is_empty() { cause.to_string() } else { format!("{path}: {cause}") }
        };
        Ok(Some(Vec::from_iter(validator.iter_errors(value).take(MAX_VIOLATIONS).map(describe)).join("; ")))
    }

    fn validator(&self, schema: &str) -> Result<Arc<Validator>> {
        let mut known = self.0.lock();
        if let Some(validator) = known.get(schema) {
            return Ok(validator.clone());
        }
        let validator =
            jsonschema::validator_for(&serde_json::from_str(schema)?).map_err(|error| anyhow!("{error}"))?;
        if known.len() >= REMEMBERED {
            known.clear();
        }
        Ok(known.entry(schema.into()).or_insert(Arc::new(validator)).clone())
    }
}
