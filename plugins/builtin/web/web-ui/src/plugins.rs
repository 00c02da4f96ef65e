//! The tree of plugins, and their browser halves.

use std::collections::BTreeMap;
use tenon_harness::host::Host;
use tenon_harness::http::{Request, Response, Route};
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolEntry;

const CLIENT: &str = "client.js";
/// Where the page gets its updates from, if a plugin serves it.
const CHAT_EVENTS: &str = "/api/chat/events";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Switch {
    id: String,
    enabled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Configure {
    id: String,
    merge: Value,
}

#[derive(Deserialize)]
struct Plugin {
    id: String,
    name: String,
    build: String,
    state: String,
    child: bool,
}

#[derive(Clone)]
struct Tree {
    host: Host,
    routes: Registry<Route>,
    tools: Registry<ToolEntry>,
}

pub fn serve(ctx: &Context, routes: &Registry<Route>, host: Host) -> Result<()> {
    let tree = Tree { host, routes: routes.clone(), tools: ctx.registry()? };
    let add = |path, answer: fn(&Tree, &Request) -> Result<Response>| {
        let tree = tree.clone();
        routes.add(path, Route::new(async move |request| answer(&tree, &request)))
    };
    add("/plugins/*", Tree::client)?;
    add("/api/plugins/status", |tree, _| Response::json(&tree.host.status()?))?;
    add("/api/plugins/offer", |tree, _| tree.offer())?;
    add("/api/plugins/events", |tree, _| {
        Ok(Response::events(Stream::new(tree.host.changes()?.map(|changed| changed.map(|()| json!({}))))))
    })?;
    add("/api/plugins/schemas", |tree, _| tree.schemas())?;
    let host = tree.host.clone();
    let switch = async move |request: Request| {
        let Switch { id, enabled } = request.json()?;
        host.set_enabled(id, enabled).await?;
        Ok(json!({}))
    };
    routes.add("/api/plugins/switch", action(switch))?;
    let host = tree.host.clone();
    let configure = async move |request: Request| {
        let Configure { id, merge } = request.json()?;
        Ok(json!({"file": host.configure(id, merge).await?}))
    };
    routes.add("/api/plugins/configure", action(configure)).map(drop)
}

/// A `POST`, whose failure is a 400.
fn action<Fut>(perform: impl FnOnce(Request) -> Fut + Clone + Send + Sync + 'static) -> Route
where
    Fut: Future<Output = Result<Value>> + Send + 'static,
{
    Route::new(async move |request| {
        if request.method != "POST" {
            return Ok(Response::error(405, "An action is a POST.").header("allow", "POST"));
        }
        match perform(request).await {
            Ok(outcome) => Response::json(&outcome),
            Err(error) => Ok(Response::error(400, error)),
        }
    })
}

impl Tree {
    fn client(&self, request: &Request) -> Result<Response> {
        let plugin =
            request.path.strip_prefix("/plugins/").and_then(|rest| rest.strip_suffix(CLIENT)?.strip_suffix('/'));
        Ok(match plugin.map(|plugin| self.host.asset(plugin, CLIENT)).transpose()?.flatten() {
            Some(source) => Response::bytes("text/javascript; charset=utf-8", source),
            None => Response::error(404, format!("No running plugin has {}.", request.path)),
        })
    }

    /// What the plugins have for the page: a chat, tools, and the build of each that has a browser half.
    fn offer(&self) -> Result<Response> {
        let plugins = self.plugins()?;
        // One that cannot be read is listed, so that the page asks for it and reports the cause.
        let has_client =
            |plugin: &Plugin| plugin.state == "ACTIVE" && !matches!(self.host.asset(&plugin.name, CLIENT), Ok(None));
        let clients =
            BTreeMap::from_iter(plugins.into_iter().filter(has_client).map(|plugin| (plugin.name, plugin.build)));
        let tools = Vec::from_iter(self.tools.entries()?.into_iter().map(|tool| tool.key));
        Response::json(&json!({"chat": self.routes.get(CHAT_EVENTS)?.is_some(), "tools": tools, "clients": clients}))
    }

    /// By id, the schema of each row that takes a config.
    fn schemas(&self) -> Result<Response> {
        let mut schemas = BTreeMap::new();
        for plugin in self.plugins()?.into_iter().filter(|plugin| !plugin.child) {
            if let Some(schema) = self.host.config_schema(&plugin.id)? {
                schemas.insert(plugin.id, schema);
            }
        }
        Response::json(&schemas)
    }

    fn plugins(&self) -> Result<Vec<Plugin>> {
        Ok(Vec::deserialize(&self.host.status()?["plugins"])?)
    }
}
