//! The HTTPS server that the corpus's clients call: `GET /N` gives the square of N. It is a program of its own, so that
//! no host has OpenSSL loaded unless its plugin needs it.
//!
//! It reads `key.pem` and `certificate.pem`, prints its port, and ends when its input is closed.

use anyhow::{Context, Result};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

fn main() -> Result<()> {
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    tls.set_private_key_file("key.pem", SslFiletype::PEM)?;
    tls.set_certificate_chain_file("certificate.pem")?;
    let tls = tls.build();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());

    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone();
            thread::spawn(move || serve(&tls, stream));
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// Answers requests for as long as the client keeps the connection.
fn serve(tls: &SslAcceptor, stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(tls.accept(stream)?);
    loop {
        let head: Vec<String> =
            (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1)).context("there is no request")?;
        let n: u64 = path.trim_start_matches('/').parse()?;
        let body = (n * n).to_string();
        let response = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(response.as_bytes())?;
    }
}
