//! The agent's plugins, and the profiles that run them.

use super::Shipped;
use tenon_sdk::Plugin;

macro_rules! bundles {
    ($($name:literal),*) => {
        &[$((concat!("bundle ", $name), include_str!(concat!("../../bundles/", $name, ".yml")))),*]
    };
}

/// The first is the default, and lends its bundles to the profiles that users make.
pub const PROFILES: &[Shipped] = &[
    Shipped::new("default", bundles!("base", "work", "develop", "bridges")),
    Shipped { one_shot: true, ..Shipped::new("headless", bundles!("base", "work", "develop", "bridges", "headless")) },
    Shipped::new("web", bundles!("base", "work", "develop", "bridges", "web")),
    Shipped {
        options: &[("--work-tools", bundles!("work", "mcp-work")), ("--http", bundles!("mcp-http"))],
        owns_stdio_without: Some("--http"),
        ..Shipped::new("mcp", bundles!("mcp"))
    },
];

pub const PLUGINS: &[Plugin] = &[
    tenon_agent::PLUGIN,
    tenon_agent_instructions::PLUGIN,
    tenon_agent_loop::PLUGIN,
    tenon_claude_hooks::PLUGIN,
    tenon_code_mode::PLUGIN,
    tenon_compaction::PLUGIN,
    tenon_credentials_local::PLUGIN,
    tenon_fs_local::PLUGIN,
    tenon_headless::PLUGIN,
    tenon_jobs_local::PLUGIN,
    tenon_llm::PLUGIN,
    tenon_llm_anthropic::PLUGIN,
    tenon_llm_deepseek::PLUGIN,
    tenon_llm_gemini_api::PLUGIN,
    tenon_llm_ollama_api::PLUGIN,
    tenon_llm_openai_api::PLUGIN,
    tenon_llm_openrouter_api::PLUGIN,
    tenon_llm_replay::PLUGIN,
    tenon_llm_retry::PLUGIN,
    tenon_mcp_client::PLUGIN,
    tenon_mcp_server::PLUGIN,
    tenon_sandbox_policy::PLUGIN,
    tenon_session::PLUGIN,
    tenon_session_title::PLUGIN,
    tenon_shell_local::PLUGIN,
    tenon_skill::PLUGIN,
    tenon_skill_filesystem::PLUGIN,
    tenon_skill_plugin_development::PLUGIN,
    tenon_subagent::PLUGIN,
    tenon_subagent_fork::PLUGIN,
    tenon_subagent_spawn::PLUGIN,
    tenon_system_prompt::PLUGIN,
    tenon_tool_ask_user::PLUGIN,
    tenon_tool_bash::PLUGIN,
    tenon_tool_fs::PLUGIN,
    tenon_tool_jobs::PLUGIN,
    tenon_tool_plugin_install::PLUGIN,
    tenon_tool_skill::PLUGIN,
    tenon_tool_subagent::PLUGIN,
    tenon_tool_todo::PLUGIN,
    tenon_tool_web::PLUGIN,
    tenon_tools::PLUGIN,
    tenon_user_approval::PLUGIN,
    tenon_web::PLUGIN,
    tenon_web_chat::PLUGIN,
    tenon_web_search_brave::PLUGIN,
    tenon_web_search_searxng::PLUGIN,
    tenon_web_server::PLUGIN,
    tenon_web_ui::PLUGIN,
];
