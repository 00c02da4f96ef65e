//! Collects what is logged while a rig lives.

use parking_lot::Mutex;
use std::io::{self, Write};
use std::sync::Once;
use tenon_sdk::tracing;

static TEXT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Collector;

impl Write for Collector {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TEXT.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts afresh. A subscriber that the test has installed stays, and then nothing is collected.
pub fn start() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let subscriber = tracing_subscriber::fmt().with_ansi(false).without_time().with_writer(|| Collector).finish();
        let _ = tracing::subscriber::set_global_default(subscriber);
    });
    TEXT.lock().clear();
}

pub fn text() -> String {
    String::from_utf8_lossy(&TEXT.lock()).into_owned()
}
