//! A log that is appended to under an fs4 lock. A second holder is refused at once.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use fs4::FileExt;
use std::fs::{self, File};
use std::io::Write;
use tenon_sdk::prelude::*;

struct Log(File);

impl SubjectService for Log {
    fn square(&self, n: u64) -> Result<Answer> {
        // A record of 32 bytes never straddles two pages, so a kill cannot tear it.
        (&self.0).write_all(format!("{n:10} {:20}\n", n * n).as_bytes())?;
        Ok(Answer::new(n * n))
    }

    fn audit(&self) -> Result<Rows> {
        let mut rows = Rows::new();
        for line in fs::read_to_string("store.log")?.lines() {
            let (n, square) = line.trim().split_once(' ').context("a line is torn")?;
            rows.push((n.parse()?, square.trim().parse()?));
        }
        Ok(rows)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    let log = File::options().create(true).append(true).open("store.log")?;
    FileExt::try_lock(&log)?;
    Subject::provide(&ctx, Log(log))?;
    corpus_api::finish()
}
