//! LMDB, bundled by heed.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use heed::byteorder::BigEndian;
use heed::types::U64;
use heed::{CommitOrAbort, Database, Env, EnvOpenOptions};
use tenon_sdk::prelude::*;

struct Squares {
    env: Env,
    table: Database<'static, U64<BigEndian>, U64<BigEndian>>,
}

impl SubjectService for Squares {
    fn square(&self, n: u64) -> Result<Answer> {
        let mut writing = self.env.write_txn()?;
        self.table.put(&mut writing, &n, &(n * n))?;
        writing.commit()?;
        let reading = self.env.read_txn()?;
        Ok(Answer::new(self.table.get(&reading, &n)?.context("the row is gone")?))
    }

    fn audit(&self) -> Result<Rows> {
        let reading = self.env.read_txn()?;
        let rows = self.table.iter(&reading)?.collect::<Result<Rows, _>>()?;
        Ok(rows)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    std::fs::create_dir_all("store")?;
    // SAFETY: nothing but LMDB writes to these files.
    let env = unsafe { EnvOpenOptions::new().map_size(1 << 28).open("store")? };
    let created = env.create_databases_and_commit(env.write_txn()?, |opener, writing| {
        opener.create_database(writing, None).map(CommitOrAbort::<_, ()>::Commit)
    })?;
    Subject::provide(&ctx, Squares { env, table: created.unwrap_commit() })?;
    corpus_api::finish()
}
