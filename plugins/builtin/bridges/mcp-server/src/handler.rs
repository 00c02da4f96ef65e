//! What a client is offered, whatever the transport.

use crate::changes::{Changed, Changes};
use crate::tools;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse, GetPromptResult,
    Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams, Prompt, PromptMessage, Role,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use tenon_harness::message::RequestedCall;
use tenon_harness::prelude::*;
use tenon_harness::tools::ToolEntry;
use tenon_sdk::futures_lite::future;
use tenon_sdk::tokio::task::JoinSet;

type Request = RequestContext<RoleServer>;

#[derive(Clone)]
pub struct Offer {
    pub tools: Tools,
    pub entries: Arc<Registry<ToolEntry>>,
    pub skills: Arc<Optional<Skills>>,
    pub changes: Changes,
}

/// One client's connection.
pub struct Handler {
    offer: Offer,
    on_client: Box<dyn Fn() + Send + Sync>,
    /// Ends with the connection.
    notifier: Mutex<JoinSet<()>>,
}

impl Handler {
    /// `on_client` is called when a client has finished its handshake.
    pub fn new(offer: &Offer, on_client: impl Fn() + Send + Sync + 'static) -> Self {
        let offer = Offer { changes: offer.changes.since(SystemTime::now()), ..offer.clone() };
        Self { offer, on_client: Box::new(on_client), notifier: Mutex::default() }
    }

    /// For the versions of the protocol in which a client hears of changes without asking.
    pub fn notify(&self, peer: Peer<RoleServer>) {
        let (mut changes, mut notifier) = (self.offer.changes.clone(), self.notifier.lock());
        *notifier = JoinSet::new();
        notifier.spawn(async move {
            while let Some(changed) = changes.next().await {
                let sent = match changed {
                    Changed::Tools => peer.notify_tool_list_changed().await,
                    Changed::Prompts => peer.notify_prompt_list_changed().await,
                };
                sent.unwrap_or_else(|error| debug!("a client was not told of a change: {error}"));
            }
        });
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        ServerConfig::new(tools.enable_prompts().enable_prompts_list_changed().build())
            .with_server_info(Implementation::new("tenon", env!("CARGO_PKG_VERSION")))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        (self.on_client)();
        self.notify(context.peer);
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.offer.changes.since(SystemTime::now());
        let forward = async {
            while let Some(changed) = changes.next().await {
                // The sink refuses what the client has not asked for.
                let _ = match changed {
                    Changed::Tools => subscription.sink().notify_tool_list_changed().await,
                    Changed::Prompts => subscription.sink().notify_prompt_list_changed().await,
                };
            }
        };
        future::or(subscription.cancelled(), forward).await;
        Ok(())
    }

    async fn list_tools(&self, page: Option<PaginatedRequestParams>, _: Request) -> Result<ListToolsResult, ErrorData> {
        expect_first(page)?;
        let mut served = Vec::new();
        for tool in self.offer.tools.declarations().map_err(internal)? {
            let entry = self.offer.entries.get(&tool.spec.name).map_err(internal)?;
            served.extend(tools::describe(tool.spec, entry.as_deref()));
        }
        Ok(ListToolsResult::with_all_items(served))
    }

    async fn call_tool(&self, call: CallToolRequestParams, request: Request) -> Result<CallToolResponse, ErrorData> {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let id = format!("mcp-{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let arguments = Value::Object(call.arguments.unwrap_or_default()).to_string();
        let name = call.name.into_owned();
        let executed = self.offer.tools.execute(vec![RequestedCall { id, name: name.clone(), arguments }], None, None);
        let executed = request.ct.run_until_cancelled(executed).await.context("the call was cancelled");
        let result = executed.and_then(|results| results?.pop().context("the call got no result")).map_err(internal)?;
        if result.error.as_deref() == Some("UNKNOWN_TOOL") {
            return Err(ErrorData::invalid_params(result.text.trim_start_matches("Error: ").to_owned(), None));
        }
        Ok(tools::answer(&self.offer.entries, &name, result).map_err(internal)?.into())
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        _: Request,
    ) -> Result<ListPromptsResult, ErrorData> {
        expect_first(page)?;
        let Some(skills) = self.offer.skills.get() else { return Ok(ListPromptsResult::default()) };
        let skills = skills.list(None).await.map_err(internal)?.into_iter().filter(|skill| skill.user_invocable);
        Ok(ListPromptsResult::with_all_items(
            skills.map(|it| Prompt::new(it.name, Some(it.description), None)).collect(),
        ))
    }

    async fn get_prompt(&self, prompt: GetPromptRequestParams, _: Request) -> Result<GetPromptResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no prompt `{}`", prompt.name), None);
        let skill =
            self.offer.skills.get().ok_or_else(unknown)?.get(None, prompt.name.clone()).await.map_err(internal)?;
        let Skill { info, mut content, resources } =
            skill.filter(|skill| skill.info.user_invocable).ok_or_else(unknown)?;
        content
            .extend(resources.map(|folder| format!("\n\nThe files that this mentions are in {}.", folder.display())));
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, content)])
            .with_description(info.description)
            .into())
    }
}

fn expect_first(page: Option<PaginatedRequestParams>) -> Result<(), ErrorData> {
    match page.and_then(|page| page.cursor) {
        Some(_) => Err(ErrorData::invalid_params("the list has one page, and no cursor", None)),
        None => Ok(()),
    }
}

fn internal(error: Error) -> ErrorData {
    ErrorData::internal_error(format!("{error:#}"), None)
}
