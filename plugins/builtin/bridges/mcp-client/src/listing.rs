//! Asking a server for all of its tools.

use rmcp::model::{ClientRequest, CustomResult, ListToolsRequest, PaginatedRequestParams, ServerResult, Tool};
use rmcp::{Peer, RoleClient};
use std::collections::{BTreeMap, HashSet};
use tenon_harness::prelude::*;

const MAX_PAGES: usize = 64;

/// A list that goes round in a circle or never ends gives the tools that were seen.
pub async fn all_tools(server: &str, peer: &Peer<RoleClient>) -> Result<Vec<Tool>> {
    let mut tools = BTreeMap::new();
    let mut followed = HashSet::new();
    let mut cursor = None;
    for number in 1..=MAX_PAGES {
        let (listed, next) = page(server, peer, cursor).await?;
        let known = tools.len();
        let is_empty = listed.is_empty();
        tools.extend(listed.into_iter().map(|tool| (tool.name.to_string(), tool)));
        let Some(next) = next else { break };
        // A cursor is opaque, so one that comes again may still lead to new tools.
        let is_repeated = !followed.insert(next.clone());
        if tools.len() == known && (is_repeated || !is_empty) {
            debug!("the list of `{server}` repeats itself on page {number}");
            break;
        }
        if number == MAX_PAGES {
            warn!("only the first {MAX_PAGES} pages of the tools of `{server}` are used");
        }
        cursor = Some(next);
    }
    Ok(tools.into_values().collect())
}

/// The tools of one page, and the cursor of the next.
async fn page(server: &str, peer: &Peer<RoleClient>, cursor: Option<String>) -> Result<(Vec<Tool>, Option<String>)> {
    let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
    let page = match peer.send_request(ClientRequest::ListToolsRequest(request)).await? {
        ServerResult::ListToolsResult(page) => return Ok((page.tools, page.next_cursor)),
        // This is how a page arrives in which any tool is malformed.
        ServerResult::CustomResult(CustomResult(page)) => page,
        _ => Value::Null,
    };
    let mut tools = Vec::new();
    for listed in page["tools"].as_array().context("its answer is no list")? {
        match Tool::deserialize(listed) {
            Ok(tool) => tools.push(tool),
            Err(error) => warn!("the tool {} of `{server}` is left out: {error}", listed["name"]),
        }
    }
    Ok((tools, page["nextCursor"].as_str().map(String::from)))
}
