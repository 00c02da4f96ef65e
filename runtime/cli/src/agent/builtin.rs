//! The agent's plugins, and the profiles that run them.

use super::Shipped;
use tenon_sdk::Plugin;

const BASE: (&str, &str) = ("bundle base", include_str!("../../bundles/base.yml"));
const HEADLESS: (&str, &str) = ("bundle headless", include_str!("../../bundles/headless.yml"));

/// The first is the default, and lends its bundles to the profiles that users make.
pub const PROFILES: &[Shipped] = &[
    Shipped { name: "default", bundles: &[BASE], one_shot: false },
    Shipped { name: "headless", bundles: &[BASE, HEADLESS], one_shot: true },
];

pub const PLUGINS: &[Plugin] = &[
    tenon_agent::PLUGIN,
    tenon_agent_instructions::PLUGIN,
    tenon_agent_loop::PLUGIN,
    tenon_credentials_local::PLUGIN,
    tenon_headless::PLUGIN,
    tenon_llm::PLUGIN,
    tenon_llm_deepseek::PLUGIN,
    tenon_llm_replay::PLUGIN,
    tenon_llm_retry::PLUGIN,
    tenon_session::PLUGIN,
    tenon_skill::PLUGIN,
    tenon_skill_filesystem::PLUGIN,
    tenon_system_prompt::PLUGIN,
    tenon_tool_skill::PLUGIN,
    tenon_tools::PLUGIN,
    tenon_user_approval::PLUGIN,
];
