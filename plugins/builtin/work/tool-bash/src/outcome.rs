//! The tool's value, and how the model reads it.

use tenon_harness::prelude::*;
use tenon_harness::shell::Exit;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Outcome {
    Foreground(Finished),
    Background { job_id: String },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    pub stdout: String,
    pub stderr: String,
    #[serde(flatten)]
    pub exit: Exit,
    pub timeout_ms: u64,
    pub confined: bool,
}

impl Outcome {
    /// What a terminal card has no field for.
    pub fn meta(&self) -> Value {
        match self {
            Self::Foreground(finished) if finished.exit.timed_out => json!({"timedOutMs": finished.timeout_ms}),
            Self::Foreground(_) => Value::Null,
            Self::Background { job_id } => json!({"jobId": job_id}),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Foreground(finished) => finished.text(),
            Self::Background { job_id } => format!("Started the background job {job_id}."),
        }
    }
}

impl Finished {
    pub fn output(&self) -> String {
        let stderr = (!self.stderr.is_empty()).then(|| format!("[stderr]\n{}", self.stderr));
        lines([self.stdout.clone()].into_iter().chain(stderr))
    }

    fn text(&self) -> String {
        let (output, failed) = (self.output(), self.exit.exit_code != Some(0));
        let markers = [
            output.is_empty().then(|| "(no output)".into()),
            self.exit.timed_out.then(|| format!("[timed out after {} ms]", self.timeout_ms)),
            failed.then(|| format!("[{}]", ending(&self.exit))),
        ];
        lines([output].into_iter().chain(markers.into_iter().flatten()))
    }
}

pub fn ending(exit: &Exit) -> String {
    match exit.exit_code {
        Some(code) => format!("exit code: {code}"),
        None => format!("killed by {}", exit.signal.as_deref().unwrap_or("a signal")),
    }
}

/// Joins texts so that each begins a line.
fn lines(parts: impl Iterator<Item = String>) -> String {
    parts.fold(String::new(), |text, part| {
        let separator = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text + separator + &part
    })
}
