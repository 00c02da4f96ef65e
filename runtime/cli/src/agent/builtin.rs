//! The agent's plugins, and the profiles that run them.

use super::Shipped;
pub use tenon_builtins::PLUGINS;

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
