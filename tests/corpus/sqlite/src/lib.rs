//! The table of squares that the plugins on rusqlite share.

use corpus_api::{Answer, Rows, SubjectService};
pub use rusqlite::Connection;
use std::sync::Mutex;
use tenon_sdk::prelude::*;

/// The database's file, in the working directory.
pub const FILE: &str = "store.db";

/// Opens the database in a journal mode, such as `WAL`.
pub fn open(journal_mode: &str) -> Result<Connection> {
    let connection = Connection::open(FILE)?;
    prepare(&connection, journal_mode)?;
    Ok(connection)
}

/// Makes the tables and notes the start, so that each `apply` writes, like one that migrates a schema.
pub fn prepare(connection: &Connection, journal_mode: &str) -> Result<()> {
    connection.pragma_update(None, "journal_mode", journal_mode)?;
    connection.execute("CREATE TABLE IF NOT EXISTS squares (n INTEGER PRIMARY KEY, square INTEGER)", [])?;
    connection.execute("CREATE TABLE IF NOT EXISTS starts (build INTEGER)", [])?;
    connection.execute("INSERT INTO starts VALUES (?1)", [corpus_api::build()])?;
    Ok(())
}

/// Writes a row and reads it back.
pub fn square(connection: &Connection, n: u64) -> Result<Answer> {
    let n = i64::try_from(n)?;
    connection.execute("INSERT INTO squares VALUES (?1, ?1 * ?1)", [n])?;
    let square: i64 = connection.query_row("SELECT square FROM squares WHERE n = ?1", [n], |row| row.get(0))?;
    Ok(Answer::new(square.try_into()?))
}

/// Runs SQLite's integrity check, and reads every row.
pub fn audit(connection: &Connection) -> Result<Rows> {
    let verdict: String = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "{verdict}");
    let mut select = connection.prepare("SELECT n, square FROM squares")?;
    let rows = select.query_map([], |row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as u64)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// The service on one connection.
pub struct Squares(pub Mutex<Connection>);

impl SubjectService for Squares {
    fn square(&self, n: u64) -> Result<Answer> {
        square(&self.0.lock().unwrap(), n)
    }

    fn audit(&self) -> Result<Rows> {
        audit(&self.0.lock().unwrap())
    }
}
