//! SQLite, bundled by rusqlite, in rollback-journal mode.

use corpus_api::Subject;
use corpus_sqlite::Squares;
use tenon_sdk::prelude::*;

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    let connection = corpus_sqlite::open("DELETE")?;
    Subject::provide(&ctx, Squares(connection.into()))?;
    corpus_api::finish()
}
