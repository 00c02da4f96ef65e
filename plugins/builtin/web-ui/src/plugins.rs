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
    routes.add("/api/plugins/switch", Route::new(async move |request| tree.switch(request).await)).map(drop)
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
        #[derive(Deserialize)]
        struct Plugin {
            name: String,
            build: String,
            state: String,
        }
        let plugins = Vec::<Plugin>::deserialize(&self.host.status()?["plugins"])?;
        // One that cannot be read is listed, so that the page asks for it and reports the cause.
        let has_client =
            |plugin: &Plugin| plugin.state == "ACTIVE" && !matches!(self.host.asset(&plugin.name, CLIENT), Ok(None));
        let clients =
            BTreeMap::from_iter(plugins.into_iter().filter(has_client).map(|plugin| (plugin.name, plugin.build)));
        let tools = Vec::from_iter(self.tools.entries()?.into_iter().map(|tool| tool.key));
        Response::json(&json!({"chat": self.routes.get(CHAT_EVENTS)?.is_some(), "tools": tools, "clients": clients}))
    }

    async fn switch(&self, request: Request) -> Result<Response> {
        if request.method != "POST" {
            return Ok(Response::error(405, "An action is a POST.").header("allow", "POST"));
        }
        let switched = async {
            let Switch { id, enabled } = request.json()?;
            self.host.set_enabled(id, enabled).await
        };
        switched.await.map_or_else(|error| Ok(Response::error(400, error)), |()| Response::json(&json!({})))
    }
}
