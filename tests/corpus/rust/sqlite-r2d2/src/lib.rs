//! A pool of connections to bundled SQLite, which r2d2 fills from threads of its own.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use r2d2::Pool;
use r2d2_sqlite::SqliteConnectionManager;
use tenon_sdk::prelude::*;

struct Pooled(Pool<SqliteConnectionManager>);

impl SubjectService for Pooled {
    fn square(&self, n: u64) -> Result<Answer> {
        corpus_sqlite::square(&*self.0.get()?, n)
    }

    fn audit(&self) -> Result<Rows> {
        corpus_sqlite::audit(&*self.0.get()?)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    let pool = Pool::new(SqliteConnectionManager::file(corpus_sqlite::FILE))?;
    corpus_sqlite::prepare(&*pool.get()?, "WAL")?;
    Subject::provide(&ctx, Pooled(pool))?;
    corpus_api::finish()
}
