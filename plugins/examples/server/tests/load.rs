//! Swaps the route and the middleware under `wrk`. `SERVER_BIN` names another build of the server.
#![cfg(unix)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use tenon_tests::{Library, skip, wait_until};

const ROUNDS: usize = 20;
/// Prints each distinct body once, and each response that has missed the middleware.
const WATCH: &str = r#"
local seen = {}
function response(status, headers, body)
  if not headers["server-timing"] then print("unwrapped") end
  if not seen[body] then seen[body] = true; io.write(body) end
end"#;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn get(url: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn no_request_fails_while_the_plugins_are_swapped() {
    if Command::new("wrk").output().is_err() {
        return skip("there is no wrk");
    }
    let (route, middleware, folder) =
        (Library::of("server-hello"), Library::of("server-timing"), tempfile::tempdir().unwrap());
    route.drop_into(&folder, "hello");
    middleware.drop_into(&folder, "timing");
    let mut server = Command::new(std::env::var_os("SERVER_BIN").unwrap_or(env!("CARGO_BIN_EXE_server").into()));
    server.arg(folder.path()).arg("127.0.0.1:0").env_clear().stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running(server.spawn().unwrap());
    let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(get(&url, "/other").contains(" 404 "));

    let script = folder.path().join("watch.lua");
    std::fs::write(&script, WATCH).unwrap();
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", "-c16", "-d10m", "--timeout=60s", "-s"]).arg(script).arg(format!("{url}/hello"));
    let mut wrk = Running(wrk.stdout(Stdio::piped()).spawn().unwrap());
    for round in 0..ROUNDS {
        let (word, metric) = (format!("no.{round:02}"), format!("no-{round:02};dur"));
        route.patched("world!\n", format!("{word}!\n")).drop_into(&folder, "hello");
        middleware.patched("route;dur", &metric).drop_into(&folder, "timing");
        wait_until("both to be swapped", || [&word, &metric].iter().all(|new| get(&url, "/hello").contains(*new)));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", wrk.0.id())]).status().unwrap().success());
    let mut report = String::new();
    wrk.0.stdout.take().unwrap().read_to_string(&mut report).unwrap();
    println!("{report}");
    assert!(report.contains("requests in") && report.matches("Hello, ").count() > 1, "it saw no swap");
    assert!(["Non-2xx", "Socket errors", "unwrapped"].iter().all(|failure| !report.contains(failure)));
}
