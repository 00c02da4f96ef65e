//! A plugin object as the kernel's [`Plugin`].

use crate::api::PluginContext;
use crate::codec::{self, Ref};
use crate::module::Module;
use crate::schemas;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::sync::Arc;
use tenon_abi::manifest::Manifest as FileManifest;
use tenon_kernel::{BoxFuture, Context, Failure, Fault, FaultKind, Handle, Manifest, Plugin};
use tenon_kernel::{Request, Service, Stage, Value, did_you_mean, invoke};

/// What a plugin says about itself once it is mapped.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Description {
    /// The JSON Schema of its config, if it takes one.
    pub config: Option<String>,
    services: Vec<DescribedService>,
}

#[derive(Clone, Deserialize)]
struct DescribedService {
    name: String,
    contract: String,
    #[serde(default)]
    rebindable: bool,
}

/// A plugin behind the ABI.
pub struct ForeignPlugin {
    object: Handle,
    module: Arc<Module>,
    manifest: Arc<Manifest>,
    description: Description,
}

/// A file's manifest as the kernel's, for a plugin that has not described its services.
pub fn kernel_manifest(declared: &FileManifest, build: &str) -> Manifest {
    described_manifest(declared, build, &Description::default())
}

fn described_manifest(declared: &FileManifest, build: &str, description: &Description) -> Manifest {
    let service = |name: &String| {
        let described = description.services.iter().find(|service| service.name == *name);
        let contract = described.map(|service| schemas::contract(&service.contract, service.rebindable));
        Service { name: name.clone(), contract }
    };
    Manifest {
        name: declared.name.clone(),
        version: declared.version.clone(),
        build: build.to_owned(),
        inject: declared.inject.iter().map(service).collect(),
        provides: declared.provides.iter().map(service).collect(),
        intercepts: declared.intercepts.clone(),
        required: declared.required,
        exclusive: declared.exclusive,
        state: declared.state,
        config_schema: description.config.as_deref().map(Arc::from),
    }
}

#[derive(Serialize)]
struct Arguments<'a> {
    config: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Ref>,
    /// Last, and encoded as one byte, which the state's own bytes replace. Decoded, a state could grow fortyfold.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<()>,
}

/// Why `check` says no.
#[derive(Deserialize)]
struct Problem {
    message: String,
    #[serde(default)]
    path: Vec<String>,
    /// The last key of the path is one that the config does not have.
    #[serde(default)]
    unknown: bool,
    /// It is the state that cannot be read.
    #[serde(default)]
    state: bool,
}

impl ForeignPlugin {
    /// Asks a module's plugin object to describe itself.
    pub(crate) fn describe(
        object: Handle,
        module: Arc<Module>,
        declared: &FileManifest,
        build: &str,
    ) -> Result<Self, Failure> {
        let nothing = Value::default();
        let description = match futures_lite::future::block_on(invoke(&*object, Request::new("describe", &nothing))) {
            Err(fault) if fault.kind == FaultKind::UnknownMethod => Ok(None),
            outcome => outcome.and_then(|value| codec::decode::<Option<Description>>(&value.bytes)),
        };
        let description =
            description.map_err(|fault| Failure::new(Stage::Load, format!("it did not describe itself: {fault}")))?;
        let description = description.unwrap_or_default();
        Ok(Self { object, module, manifest: Arc::new(described_manifest(declared, build, &description)), description })
    }

    pub(crate) fn child(object: Handle, module: Arc<Module>, declared: &FileManifest) -> Self {
        Self { object, module, manifest: Arc::new(kernel_manifest(declared, "")), description: Description::default() }
    }

    /// What it said about itself.
    pub fn description(&self) -> &Description {
        &self.description
    }

    async fn call(
        &self,
        method: &str,
        config: &str,
        state: Option<&[u8]>,
        context: Option<Context>,
    ) -> Result<Value, Fault> {
        state.map(codec::decode::<IgnoredAny>).transpose()?;
        let handles = Vec::from_iter(context.map(|context| PluginContext::new(context, &self.module).into_handle()));
        let context = handles.first().map(|_| Ref { index: 0 });
        let mut args = codec::encode(&Arguments { config, context, state: state.map(drop) }, handles);
        if let Some(state) = state.filter(|state| !state.is_empty()) {
            args.bytes.pop();
            args.bytes.extend_from_slice(state);
        }
        invoke(&*self.object, Request::new(method, &args)).await
    }

    fn failure(&self, problem: Problem) -> Failure {
        let Problem { mut message, path, unknown, state } = problem;
        if let Some(key) = path.last().filter(|_| unknown) {
            let schema = self
                .description
                .config
                .as_deref()
                .and_then(|schema| serde_json::from_str(schemas::spell_out(schema).as_deref().unwrap_or(schema)).ok())
                .unwrap_or(Json::Null);
            let mut keys = Vec::new();
            collect_keys(&schema, &mut keys);
            message += &did_you_mean(key, keys);
        }
        Failure { path, ..Failure::new(if state { Stage::State } else { Stage::Config }, message) }
    }
}

fn collect_keys<'a>(schema: &'a Json, keys: &mut Vec<&'a str>) {
    keys.extend(schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
    let inner = schema
        .as_object()
        .into_iter()
        .flat_map(|object| object.values())
        .chain(schema.as_array().into_iter().flatten());
    inner.for_each(|inner| collect_keys(inner, keys));
}

impl Plugin for ForeignPlugin {
    fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    fn check<'a>(&'a self, config: &'a str, state: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            match self
                .call("check", config, state, None)
                .await
                .and_then(|value| codec::decode::<Option<Problem>>(&value.bytes))
            {
                Ok(None) => Ok(()),
                Ok(Some(problem)) => Err(self.failure(problem)),
                Err(fault) if fault.kind == FaultKind::UnknownMethod => Ok(()),
                Err(fault) => Err(Failure::new(Stage::Config, fault.message)),
            }
        })
    }

    fn apply<'a>(
        &'a self,
        context: Context,
        config: &'a str,
        state: Option<&'a [u8]>,
    ) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async move { self.call("apply", config, state, Some(context)).await.map(drop) })
    }
}
