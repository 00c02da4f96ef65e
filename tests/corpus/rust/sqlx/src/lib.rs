//! sqlx over bundled SQLite. Each connection has a thread, which closes it some time after the pool is dropped.

use corpus_api::{Answer, AsyncSubject, AsyncSubjectService, Rows};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use tenon_sdk::prelude::*;

struct Squares(SqlitePool);

impl AsyncSubjectService for Squares {
    async fn square(&self, n: u64) -> Result<Answer> {
        let n = i64::try_from(n)?;
        sqlx::query("INSERT INTO squares VALUES (?1, ?1 * ?1)").bind(n).execute(&self.0).await?;
        let select = sqlx::query_scalar("SELECT square FROM squares WHERE n = ?1").bind(n);
        Ok(Answer::new(select.fetch_one(&self.0).await?))
    }

    async fn audit(&self) -> Result<Rows> {
        let verdict: String = sqlx::query_scalar("PRAGMA integrity_check").fetch_one(&self.0).await?;
        ensure!(verdict == "ok", "{verdict}");
        Ok(sqlx::query_as("SELECT n, square FROM squares").fetch_all(&self.0).await?)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(AsyncSubject))]
async fn apply(ctx: Context) -> Result<()> {
    let options = SqliteConnectOptions::new().filename("store.db").create_if_missing(true);
    let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS squares (n INTEGER PRIMARY KEY, square INTEGER)").execute(&pool).await?;
    AsyncSubject::provide(&ctx, Squares(pool))?;
    corpus_api::finish()
}
