//! Who is let in, and how the server starts.

use crate::site::{Site, command, status};
use crate::support::*;
use reqwest::Method;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use tenon_tests::{wait_for, wait_until};

const PAGES: [&str; 4] = ["/", "/ui/main.js", "/ui/frame", "/easel/public"];
const PRIVATE: [&str; 7] = [
    "/api/plugins/status",
    "/api/chat/events",
    "/%61pi/plugins/status",
    "/api/easel/public",
    "/plugins/easel/client.js",
    "/easel/exact",
    "/easel/public/more",
];

#[test]
fn every_route_needs_the_token_and_the_right_host_and_origin() {
    let sandbox = Sandbox::with(&["fixture-easel"]);
    let site = Site::start(&sandbox);
    for path in PAGES.into_iter().chain(PRIVATE) {
        assert_eq!(status(site.get(path)), 200, "{path}");
        assert_eq!(status(site.get(path).header("origin", &site.origin)), 200, "{path}");
        assert_eq!(status(site.bare(Method::GET, path)), 401, "{path}");
        assert_eq!(status(site.bare(Method::GET, path).bearer_auth(&site.token[1..])), 401, "{path}");
        assert_eq!(status(site.bare(Method::GET, &format!("{path}?token=wrong"))), 401, "{path}");
        for (name, value) in [
            ("host", "example.test"),
            ("host", "127.0.0.1.example.test:3080"),
            ("origin", "http://example.test"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
            ("sec-fetch-site", "cross-site"),
            ("sec-fetch-site", "same-site"),
        ] {
            assert_eq!(status(site.get(path).header(name, value)), 403, "{path} with {name}: {value}");
        }
    }
    assert_eq!(status(site.bare(Method::GET, "/nothing")), 401, "a stranger learns no paths");
    assert_eq!(status(site.get("/").header("host", "localhost:8000")), 200, "a forwarded port works");

    let shown = Running::of(sandbox.program(TENON).args(["status", "--json"])).succeeds() + &site.host.stderr();
    assert!(!shown.contains(&site.token));
}

#[test]
fn the_cookie_alone_opens_only_public_routes() {
    let sandbox = Sandbox::with(&["fixture-easel"]);
    let site = Site::start(&sandbox);
    let signed_in = site.bare(Method::GET, &format!("/?token={}", site.token)).send().unwrap();
    let header = |name| signed_in.headers()[name].to_str().unwrap();
    let (cookie, attributes) = header("set-cookie").split_once("; ").unwrap();
    let key = header("location").strip_prefix("/#key=").unwrap();
    assert_eq!((signed_in.status().as_u16(), attributes), (303, "Path=/; HttpOnly; SameSite=Strict"));
    assert!(!cookie.contains(&site.token) && !cookie.contains(key));

    let with_cookie =
        |method, path| site.bare(method, path).header("cookie", format!("other=é; {cookie}").into_bytes());
    for path in PAGES {
        assert_eq!(status(with_cookie(Method::GET, path)), 200, "{path}");
    }
    for (method, path) in PRIVATE.map(|path| (Method::GET, path)).into_iter().chain([(Method::POST, "/easel/public")]) {
        assert_eq!(status(with_cookie(method.clone(), path)), 401, "{path}");
        assert_eq!(status(site.bare(method.clone(), path).header("tenon-key", key)), 401, "{path}");
        assert_eq!(status(with_cookie(method, path).header("tenon-key", key)), 200, "{path}");
    }
}

#[test]
fn the_browser_gets_a_private_file_that_works_once() {
    let sandbox = Sandbox::with(&[]);
    let opener = sandbox.write("opener", "#!/bin/sh\necho \"$@\" > \"$HOME/opened\"\n");
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o700)).unwrap();
    let site = Site::of(command(&sandbox, &["--port", "0"]).env("BROWSER", &opener));
    let opened = || fs::read_to_string(sandbox.root.join("opened")).ok()?.strip_suffix('\n').map(String::from);
    let file = wait_for("the browser", opened);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let page = fs::read_to_string(&file).unwrap();
    assert!(!page.contains(&site.token));

    let path = page.split_once(&site.origin).unwrap().1.trim_end_matches(['"', '>']);
    assert_eq!(status(site.bare(Method::GET, path)), 303);
    assert_eq!(status(site.bare(Method::GET, path)), 401);
    wait_until("the file to go", || !fs::exists(&file).unwrap());
}

#[test]
fn a_start_that_cannot_serve_says_why() {
    let (sandbox, taken) = (Sandbox::with(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    let start = |port| command(&sandbox, &["--no-open", "--port", port]);
    Running::of(&mut start(&port)).fails(1, &format!("the port {port} is taken"));
    Running::of(&mut start("many")).fails(2, "invalid value 'many'");

    sandbox.patch("- { id: web-server, config: { tokenEnv: WEB_TOKEN } }");
    Running::of(&mut start("0")).fails(1, "WEB_TOKEN");
    Running::of(start("0").env("WEB_TOKEN", "short")).fails(1, "at least 16 characters");
    let site = Site::of(start("0").env("WEB_TOKEN", "sixteen-or-more-characters"));
    assert_eq!((site.token.as_str(), status(site.get("/"))), ("sixteen-or-more-characters", 200));
}
