//! The API behind the page's chat: one stream of updates, and the user's actions.

mod actions;
mod diffs;
mod exit;
mod list;
mod live;
mod prompts;
mod setup;
mod updates;

use exit::Exit;
use live::Live;
use std::sync::Arc;
use tenon_harness::approval::ApprovalRequest;
use tenon_harness::host::Host;
use tenon_harness::http::{Response, Route};
use tenon_harness::jobs::Jobs;
use tenon_harness::launcher::Launcher;
use tenon_harness::prelude::*;
use tenon_harness::question::Ask;

/// What every request works with.
struct Chat {
    ctx: Context,
    sessions: Sessions,
    agents: Agents,
    llm: Llm,
    credentials: Credentials,
    host: Host,
    jobs: Optional<Jobs>,
    live: Arc<Live>,
}

#[tenon_sdk::plugin(name = "web-chat", intercepts(ApprovalRequest, Ask))]
#[expect(clippy::too_many_arguments, reason = "each is a service that it injects")]
fn apply(
    ctx: Context,
    sessions: Sessions,
    agents: Agents,
    llm: Llm,
    credentials: Credentials,
    host: Host,
    launcher: Launcher,
    jobs: Optional<Jobs>,
) -> Result<()> {
    let (live, routes) = (Live::follow(&ctx)?, ctx.registry::<Route>()?);
    routes.add("/api/chat/search", list::search_route(&ctx)?)?;
    let exit = Exit { launcher, agents: agents.clone() };
    prompts::intercept(&ctx, &live, sessions.clone(), exit.clone())?;
    ctx.defer_async(async move || exit.close_turns().await)?;
    let chat = Arc::new(Chat { ctx, sessions, agents, llm, credentials, host, jobs, live });
    let watched = chat.clone();
    routes.add("/api/chat/events", Route::new(async move |request| updates::respond(watched, &request)))?;
    let act = Route::new(async move |request| match request.method.as_str() {
        "POST" => actions::perform(&chat, &request).await.or_else(|error| Ok(Response::error(400, error))),
        _ => Ok(Response::error(405, "An action is a POST.").header("allow", "POST")),
    });
    routes.add("/api/chat/*", act).map(drop)
}
