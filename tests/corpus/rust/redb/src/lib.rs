//! redb, which locks its file for as long as it is open.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use tenon_sdk::prelude::*;

const SQUARES: TableDefinition<u64, u64> = TableDefinition::new("squares");

struct Squares(Database);

impl SubjectService for Squares {
    fn square(&self, n: u64) -> Result<Answer> {
        let writing = self.0.begin_write()?;
        writing.open_table(SQUARES)?.insert(n, n * n)?;
        writing.commit()?;
        let table = self.0.begin_read()?.open_table(SQUARES)?;
        let square = table.get(n)?.context("the row is gone")?.value();
        Ok(Answer::new(square))
    }

    fn audit(&self) -> Result<Rows> {
        let table = self.0.begin_read()?.open_table(SQUARES)?;
        let mut rows = Rows::new();
        for row in table.iter()? {
            let (n, square) = row?;
            rows.push((n.value(), square.value()));
        }
        Ok(rows)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Squares(Database::create("store.redb")?))?;
    corpus_api::finish()
}
