//! HTTPS and proxies, with a root certificate that is made for the test.

use crate::server::{Request, Server, event, read_message, strict};
use crate::support::*;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use tenon_tests::{PATIENCE, skip, wait_for};

/// A name that counts as another machine's, and can only ever mean this one.
const NAME: &str = "model.localhost";

/// Leaves `root.pem` in the sandbox, and gives a server's config with a certificate that it has signed.
fn certify(sandbox: &Sandbox) -> Option<Arc<ServerConfig>> {
    if !Command::new("openssl").arg("version").output().is_ok_and(|output| output.stdout.starts_with(b"OpenSSL 3")) {
        skip("it needs OpenSSL 3");
        return None;
    }
    let leaf = format!(
        "-CA root.pem -CAkey root.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:{NAME}"
    );
    for (name, more) in [("root", ""), ("leaf", leaf.as_str())] {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        let made = Command::new("openssl").args(words.split_whitespace()).current_dir(&sandbox.root).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let chain = vec![CertificateDer::from_pem_file(sandbox.root.join("leaf.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(sandbox.root.join("leaf.key")).unwrap();
    #[allow(deprecated, reason = "ring is the provider that builds without cmake")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    Some(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap()
            .into(),
    )
}

/// Answers one request, and gives its head; nothing if the client refuses to send it.
fn answer(config: &Arc<ServerConfig>, socket: TcpStream) -> Option<String> {
    socket.set_nonblocking(false).and_then(|()| socket.set_read_timeout(Some(PATIENCE))).unwrap();
    let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
    let (head, request) = read_message(&mut stream)?;
    strict::check(&head, &request).unwrap();
    let body = event(json!({"content": "secure"}), Some("stop"));
    write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
        .and_then(|()| stream.flush())
        .unwrap();
    Some(head)
}

fn without_proxies(sandbox: &Sandbox, url: &str, is_trusted: bool) -> Command {
    let mut command = sandbox.headless(&["go"]);
    for name in ["ALL_PROXY", "NO_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.envs(is_trusted.then(|| ("SSL_CERT_FILE", sandbox.root.join("root.pem"))));
    command.env("DEEPSEEK_BASE_URL", url);
    command
}

fn task(sandbox: &Sandbox, url: &str, proxy: &Server, is_trusted: bool) -> Running {
    Running::of(without_proxies(sandbox, url, is_trusted).env("HTTPS_PROXY", &proxy.url).env("http_proxy", &proxy.url))
}

/// Plays a SOCKS 5 proxy that wants a password. It gives the connection, the login, and the address that was asked for.
fn socks_tunnel(proxy: &TcpListener) -> (TcpStream, String, Vec<u8>) {
    let socket = wait_for("a connection", || proxy.accept().ok()).0;
    socket.set_nonblocking(false).and_then(|()| socket.set_read_timeout(Some(PATIENCE))).unwrap();
    let read = |count: u8| {
        let mut bytes = vec![0; count.into()];
        (&socket).read_exact(&mut bytes).unwrap();
        bytes
    };
    let counted = || read(read(1)[0]);
    let send = |bytes: &[u8]| (&socket).write_all(bytes).unwrap();
    assert!(read(1) == [5] && counted().contains(&2), "version 5, with a password");
    send(&[5, 2]);
    read(1);
    let login = String::from_utf8([counted(), counted()].join(&b':')).unwrap();
    send(&[1, 0]);
    assert_eq!(read(4), [5, 1, 0, 3], "a connection to a host by its name");
    let address = [counted(), read(2)].concat();
    send(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]);
    (socket, login, address)
}

fn tunnel(proxy: &Server, host: &str) -> TcpStream {
    let Request { head, mut stream, .. } = proxy.next();
    assert!(head.starts_with(&format!("CONNECT {host} ")) && !head.contains(KEY), "{head}");
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
    stream
}

#[test]
fn a_key_goes_only_to_a_server_with_a_trusted_certificate() {
    let (sandbox, proxy, listener) = (Sandbox::plain(&[]), Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let Some(config) = certify(&sandbox) else { return };
    let url = format!("https://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let serve = || answer(&config, wait_for("a connection", || listener.accept().ok()).0);

    let run = task(&sandbox, &url, &proxy, true);
    assert_contains(&serve().unwrap(), &format!("Bearer {KEY}"));
    assert_eq!(run.succeeds(), "secure\n");

    let run = task(&sandbox, &url, &proxy, false);
    assert_eq!(serve(), None);
    assert_contains(&run.fails(1, "CERTIFICATE: "), "set SSL_CERT_FILE");
    assert!(listener.accept().is_err(), "it is not tried again");
    assert!(proxy.is_unvisited(), "this machine is reached directly");
}

#[test]
fn another_machine_is_reached_through_the_proxy() {
    let (sandbox, proxy) = (Sandbox::plain(&[]), Server::start());
    let Some(config) = certify(&sandbox) else { return };
    let port = sandbox.model.url.rsplit(':').next().unwrap();
    let (right, wrong) = (format!("{NAME}:{port}"), format!("other.localhost:{port}"));

    let run = task(&sandbox, &format!("https://{right}"), &proxy, true);
    assert_contains(&answer(&config, tunnel(&proxy, &right)).unwrap(), &format!("Bearer {KEY}"));
    assert_eq!(run.succeeds(), "secure\n");

    let run = task(&sandbox, &format!("https://{wrong}"), &proxy, true);
    assert_eq!(answer(&config, tunnel(&proxy, &wrong)), None);
    assert_contains(&run.fails(1, "CERTIFICATE: "), "not valid for name");

    let run = task(&sandbox, &format!("http://{right}"), &proxy, true);
    assert!(proxy.next().say("plain").head.starts_with(&format!("POST http://{right}/chat/completions ")));
    assert_eq!(run.succeeds(), "plain\n");
}

#[test]
fn a_socks_proxy_is_spoken_to() {
    let (sandbox, proxy) = (Sandbox::plain(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let Some(config) = certify(&sandbox) else { return };
    proxy.set_nonblocking(true).unwrap();
    let port: u16 = sandbox.model.url.rsplit(':').next().unwrap().parse().unwrap();
    let mut command = without_proxies(&sandbox, &format!("https://{NAME}:{port}"), true);
    let run = Running::of(command.env("ALL_PROXY", format!("socks5h://ada:secret@{}", proxy.local_addr().unwrap())));
    let (socket, login, address) = socks_tunnel(&proxy);
    assert_eq!((login.as_str(), address), ("ada:secret", [NAME.as_bytes(), &port.to_be_bytes()].concat()));
    assert_contains(&answer(&config, socket).unwrap(), &format!("Bearer {KEY}"));
    assert_eq!(run.succeeds(), "secure\n");
}
