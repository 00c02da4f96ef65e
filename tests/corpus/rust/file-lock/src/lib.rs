//! Holds a lock file with the standard library's `File::lock`, which waits for any other holder.

use corpus_api::{Answer, Subject, SubjectService};
use std::fs::File;
use tenon_sdk::prelude::*;

struct Holder {
    _lock: File,
}

impl SubjectService for Holder {
    fn square(&self, n: u64) -> Result<Answer> {
        ensure!(File::open("lock")?.try_lock().is_err(), "the lock is not held");
        Ok(Answer::new(n * n))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    let lock = File::create("lock")?;
    lock.lock()?;
    Subject::provide(&ctx, Holder { _lock: lock })?;
    corpus_api::finish()
}
