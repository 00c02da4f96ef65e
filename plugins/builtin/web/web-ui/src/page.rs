//! The page's files, which are part of this plugin's code.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use std::path::{Component, Path};
use std::{env, fs};
use tenon_harness::http::{Request, Response, Route};
use tenon_harness::prelude::*;

/// All of `page/`, by name. It is served under `/ui/`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Names a folder to serve in place of `FILES`, so that work on the page needs no build.
const FOLDER_VARIABLE: &str = "TENON_PAGE_FOLDER";

const HTML: &str = "text/html; charset=utf-8";
const FRAME: &str = "/ui/frame";

pub fn serve(routes: &Registry<Route>) -> Result<()> {
    routes.add("/", Route::new(async |request| index(&request)).public())?;
    routes.add(FRAME, Route::new(async |_| frame()).public())?;
    routes.add("/ui/*", Route::new(async |request| Ok(file(&request.path))).public()).map(drop)
}

/// Nothing is parsed as markup but single character references. `frame-src` also keeps a frame from taking itself to another address.
fn index(request: &Request) -> Result<Response> {
    let host = request.header("host").unwrap_or_default();
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src http://{host}/ui/icon.svg data:; \
         font-src 'self'; connect-src 'self'; frame-src http://{host}{FRAME}; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types entity"
    );
    Ok(Response::bytes(HTML, text("index.html")?)
        .header("content-security-policy", policy)
        .header("cross-origin-opener-policy", "same-origin"))
}

/// A frame has no origin, so it could fetch no file: all that it needs is inline. Its script is allowed by hash, since
/// a nonce would pass to the plugin's module and let that import from anywhere.
fn frame() -> Result<Response> {
    // A browser hashes the script with LF line endings, whatever the checkout has.
    let script = text("frame.js")?.replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&script));
    let policy = format!(
        "sandbox allow-scripts; default-src 'none'; script-src 'sha256-{hash}' blob:; style-src 'unsafe-inline'; \
         img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    );
    let style = text("styles/theme.css")?;
    let page = format!("<!doctype html><style>{style}</style><script type=module>{script}</script><body>");
    Ok(Response::bytes(HTML, page).header("content-security-policy", policy))
}

fn file(path: &str) -> Response {
    let name = path.strip_prefix("/ui/").unwrap_or_default();
    let Some(content) = content(name) else {
        return Response::error(404, format!("The page has no file {path}."));
    };
    let media_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    Response::bytes(media_type, content)
}

fn content(name: &str) -> Option<Vec<u8>> {
    let Some(folder) = env::var_os(FOLDER_VARIABLE) else {
        return FILES.iter().find(|(known, _)| *known == name).map(|(_, content)| content.to_vec());
    };
    let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    is_inside.then(|| fs::read(Path::new(&folder).join(name)).ok())?
}

fn text(name: &str) -> Result<String> {
    let Some(content) = content(name) else { bail!("the page has no file {name}") };
    Ok(String::from_utf8(content)?)
}
