//! The views of the `card` scaffold and of the tutorial draw in a browser.

use crate::studio::has;
use crate::support::{Sandbox, assert_says};
use serde_json::json;
use tenon_tests::{checkout, skip};

const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --user-data-dir=browser";

#[test]
fn a_view_shows_its_meta_as_text() {
    if !has("chromium") {
        return skip("there is no chromium");
    }
    let sandbox = Sandbox::new();
    sandbox.ok("new badge --kind card");
    let tutorial = std::fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    let weather = tutorial.split_once("```js\n").and_then(|(_, rest)| rest.split_once("```")).unwrap().0;
    let draw = |module: &str, tool: &str, meta| {
        let call = json!({"state": "done", "meta": meta});
        format!("<script type=module>{module}; views.{tool}({call}, document.body)</script>")
    };
    let scripts = draw(&sandbox.read("badge/client.js"), "badge", json!({"name": "<b>", "letters": 3}))
        + &draw(weather, "weather", json!({"city": "Paris", "celsius": 18, "sky": "Sunny"}));
    sandbox.write("page.html", format!("<meta charset=utf-8>{scripts}<body>"));

    #[cfg(unix)]
    let as_root = if rustix::process::geteuid().is_root() { " --no-sandbox" } else { "" };
    #[cfg(not(unix))]
    let as_root = "";
    let url = format!("file://{}", sandbox.path("page.html").display());
    let page = sandbox.shell(".", &format!("chromium {QUIET}{as_root} --dump-dom {url}"));
    assert_says(&page, &["<strong>Hello, &lt;b&gt;!</strong><small>3 letters</small>", "<p>Paris 18°C · Sunny</p>"]);
}
