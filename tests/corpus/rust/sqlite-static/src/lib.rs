//! A connection to bundled SQLite that is kept in a static, and so is never closed.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use corpus_sqlite::Connection;
use std::sync::{LazyLock, Mutex};
use tenon_sdk::prelude::*;

static DATABASE: LazyLock<Mutex<Connection>> = LazyLock::new(|| corpus_sqlite::open("WAL").unwrap().into());

struct Global;

impl SubjectService for Global {
    fn square(&self, n: u64) -> Result<Answer> {
        corpus_sqlite::square(&DATABASE.lock().unwrap(), n)
    }

    fn audit(&self) -> Result<Rows> {
        corpus_sqlite::audit(&DATABASE.lock().unwrap())
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    LazyLock::force(&DATABASE);
    Subject::provide(&ctx, Global)?;
    corpus_api::finish()
}
