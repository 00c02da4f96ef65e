//! Runs the Rust code in the README and the docs. The tutorial's is run in a scaffold, by the command's tests.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    agent: "docs/agent.md",
    embedding: "docs/embedding.md",
    isolation: "docs/isolation.md",
    plugins: "docs/plugins.md",
    quick_start_in_chinese: "docs/README.zh.md",
    testing: "docs/testing.md",
    web: "docs/web.md",
}
