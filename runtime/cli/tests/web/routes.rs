//! Plugins' routes.

use crate::site::{Site, json, status};
use crate::support::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use tenon_tests::{PATIENCE, checkout, wait_until};

/// The status line for a request that a well-behaved client would not send.
fn raw(site: &Site, line: &str, rest: &str) -> String {
    let mut socket = TcpStream::connect(site.origin.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let request = format!("{line} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n{rest}", site.token);
    socket.write_all(request.as_bytes()).unwrap();
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

#[test]
fn the_exact_path_wins_and_then_the_longest_prefix() {
    let sandbox = Sandbox::with(&["fixture-easel"]);
    let site = Site::start(&sandbox);
    let echo = |path| json(site.get(path).header("cookie", "a=b").header("x-mine", "yes").send().unwrap());
    for (path, key) in [
        ("/easel/exact", "/easel/exact"),
        ("/easel/exact/more", "/easel/*"),
        ("/easel/deeper", "/easel/*"),
        ("/easel/deep/er/still", "/easel/deep/*"),
    ] {
        assert_eq!(echo(path)["key"], key);
    }
    let seen = echo("/easel/%E5%8C%97%20x?a=1+2&b=%26");
    assert_eq!((&seen["path"], &seen["query"]), (&json!("/easel/北 x"), &json!({"a": "1 2", "b": "&"})));
    let headers = ["x-mine", "cookie", "authorization"].map(|name| seen["headers"][name].as_str());
    assert_eq!(headers, [Some("yes"), None, None]);

    assert_eq!(site.post("/easel/mirror", [0, 0xfe, b'a']).bytes().unwrap()[..], [0, 0xfe, b'a', 0xff]);
    let broken = site.get("/easel/broken").send().unwrap();
    assert_contains(broken.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    assert_eq!((broken.status().as_u16(), broken.text().unwrap().as_str()), (500, "the easel fell over\n"));
    assert_contains(&raw(&site, "GET /easel/%2e%2e/x", "\r\n"), "400");
    assert_contains(&raw(&site, &format!("GET {}", "/a".repeat(2000)), "\r\n"), "414");
    assert_contains(&raw(&site, "POST /easel/mirror", "content-length: 16777217\r\n\r\n"), "413");

    json(site.post("/api/plugins/switch", r#"{"id": "easel", "enabled": false}"#));
    wait_until("its routes to go", || status(site.get("/easel/exact")) == 404);
    assert_eq!(status(site.get("/plugins/easel/client.js")), 404);
}

#[test]
fn a_swap_of_the_server_keeps_its_port_and_token() {
    let sandbox = Sandbox::with(&["fixture-easel"]);
    let site = Site::start(&sandbox);
    let _open = site.updates("");
    sandbox.patch("- { id: web-server, config: { maxBodyBytes: 4 } }");
    wait_until("the swap", || site.host.stderr().contains("swapped web-server"));
    assert_contains(&raw(&site, "POST /easel/mirror", "content-length: 4\r\n\r\nfour"), "200");
    assert_contains(
        &raw(&site, "POST /easel/mirror", "transfer-encoding: chunked\r\n\r\n5\r\nfives\r\n0\r\n\r\n"),
        "413",
    );
}

fn assert_lacks_only_comments(served: &str, source: &str) {
    assert_eq!(served.lines().count(), source.lines().count());
    for (served, source) in served.lines().zip(source.lines().map(str::trim_start)) {
        let dropped = source.strip_suffix(served).unwrap_or_else(|| panic!("`{source}` became `{served}`"));
        assert!(dropped.is_empty() || ["//", "/*", "*"].iter().any(|mark| dropped.starts_with(mark)), "{source}");
    }
}

#[test]
fn every_file_of_the_page_is_served() {
    let (sandbox, page) = (Sandbox::with(&[]), checkout().join("plugins/builtin/web/web-ui/page"));
    let site = Site::start(&sandbox);
    let mut folders = vec![page.clone()];
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(&page).unwrap().to_str().unwrap();
            if path.is_dir() {
                folders.push(path);
            } else if !name.ends_with(".d.ts") && !["index.html", "frame.js"].contains(&name) {
                let served = site.get(&format!("/ui/{name}")).send().unwrap().bytes().unwrap();
                if name.ends_with(".js") && !name.starts_with("vendor/") {
                    assert_lacks_only_comments(
                        str::from_utf8(&served).unwrap(),
                        &std::fs::read_to_string(&path).unwrap(),
                    );
                } else {
                    assert!(served == std::fs::read(&path).unwrap(), "{name}");
                }
            }
        }
    }
}
