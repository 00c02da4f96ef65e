//! The page's files, which are part of this plugin's code.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use tenon_harness::http::{Request, Response, Route};
use tenon_harness::prelude::*;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

/// Served under `/ui/`.
static FILES: &[(&str, &str)] = files![
    "api.js" "connection.js" "icon.svg" "main.js" "sidebar.js" "state.js" "ui.js" "views.js"
    "chat/arguments.js" "chat/cards.js" "chat/changes.js" "chat/chat.js" "chat/composer.js" "chat/diff.js"
    "chat/items.js" "chat/log.js" "chat/markdown.js" "chat/prompts.js" "chat/timeline.js"
    "plugins/details.js" "plugins/graph.js" "plugins/layout.js" "plugins/page.js"
    "styles/cards.css" "styles/chat.css" "styles/plugins.css" "styles/shell.css" "styles/theme.css"
    "vendor/hooks.js" "vendor/htm.js" "vendor/licences.txt" "vendor/marked.js" "vendor/preact.js"
    "vendor/purify.js"
];

const HTML: &str = "text/html; charset=utf-8";
const FRAME: &str = "/ui/frame";

pub fn serve(routes: &Registry<Route>) -> Result<()> {
    routes.add("/", Route::new(async |request| Ok(index(&request))))?;
    routes.add(FRAME, Route::new(async |_| Ok(frame())))?;
    routes.add("/ui/*", Route::new(async |request| Ok(file(&request.path)))).map(drop)
}

/// Only the sanitiser may turn text into markup. `frame-src` also keeps a frame from taking itself to another address.
fn index(request: &Request) -> Response {
    let host = request.header("host").unwrap_or_default();
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src http://{host}/ui/icon.svg; connect-src 'self'; \
         frame-src http://{host}{FRAME}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types dompurify"
    );
    Response::bytes(HTML, include_str!("../page/index.html"))
        .header("content-security-policy", policy)
        .header("cross-origin-opener-policy", "same-origin")
}

/// A frame has no origin, so it could fetch no file: all that it needs is inline. Its script is allowed by hash, since
/// a nonce would pass to the plugin's module and let that import from anywhere.
fn frame() -> Response {
    // A browser hashes the script with LF line endings, whatever the checkout has.
    let script = include_str!("../page/frame.js").replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&script));
    let policy = format!(
        "sandbox allow-scripts; default-src 'none'; script-src 'sha256-{hash}' blob:; style-src 'unsafe-inline'; \
         img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    );
    let style = include_str!("../page/styles/theme.css");
    let page = format!("<!doctype html><style>{style}</style><script type=module>{script}</script><body>");
    Response::bytes(HTML, page).header("content-security-policy", policy)
}

fn file(path: &str) -> Response {
    let Some((name, content)) = FILES.iter().find(|(name, _)| path.strip_prefix("/ui/") == Some(name)) else {
        return Response::error(404, format!("The page has no file {path}."));
    };
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/plain",
    };
    Response::bytes(&format!("{media_type}; charset=utf-8"), *content)
}
