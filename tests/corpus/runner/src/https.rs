//! Starts the loopback HTTPS server, with a certificate that is made for the occasion.

use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The file that clients must trust.
pub const CERTIFICATE: &str = "certificate.pem";

/// It ends when this is dropped.
pub struct Server {
    process: Child,
    pub port: u16,
}

impl Server {
    pub fn start(folder: &Path) -> Result<Self> {
        let made = Command::new("openssl")
            .args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"])
            .args(["-subj", "/CN=corpus", "-addext", "subjectAltName=IP:127.0.0.1"])
            .args(["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", "key.pem", "-out", CERTIFICATE])
            .current_dir(folder)
            .output()
            .context("openssl did not run")?;
        ensure!(made.status.success(), "no certificate was made: {}", String::from_utf8_lossy(&made.stderr));

        let program = std::env::current_exe()?.with_file_name("corpus-https");
        let mut process =
            Command::new(program).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut port = String::new();
        BufReader::new(process.stdout.take().context("it has no output")?).read_line(&mut port)?;
        Ok(Self { process, port: port.trim().parse().context("the HTTPS server did not start")? })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}
