//! Where there is no `fork`: a plain child, whose tree `taskkill` ends.

use std::fs::File;
use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

/// The child's id, for as long as its handle is open and the id cannot be another's.
#[derive(Clone)]
pub struct Lifeline(Arc<Mutex<Option<u32>>>);

pub fn spawn(mut command: Command, _: &[File]) -> io::Result<(Child, Lifeline)> {
    let child = command.spawn()?;
    let lifeline = Lifeline(Arc::new(Mutex::new(Some(child.id()))));
    Ok((child, lifeline))
}

pub fn keep_exit_statuses() {}

impl Lifeline {
    pub fn cut(&self) {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = running.take() {
            let mut kill = Command::new("taskkill");
            let _ =
                kill.args(["/T", "/F", "/PID", &id.to_string()]).stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
    }

    pub fn kill(&self) {
        self.cut();
    }

    pub fn wait(self, mut child: Child, report: impl FnOnce(io::Result<ExitStatus>)) {
        let status = child.wait();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        report(status);
    }
}
