//! sled, which locks its file, and writes from a global pool of threads.

use corpus_api::{Answer, Rows, Subject, SubjectService};
use tenon_sdk::prelude::*;

struct Squares(sled::Db);

fn number(bytes: &[u8]) -> Result<u64> {
    Ok(u64::from_be_bytes(bytes.try_into()?))
}

impl SubjectService for Squares {
    fn square(&self, n: u64) -> Result<Answer> {
        self.0.insert(n.to_be_bytes(), &(n * n).to_be_bytes())?;
        self.0.flush()?;
        let square = self.0.get(n.to_be_bytes())?.context("the row is gone")?;
        Ok(Answer::new(number(&square)?))
    }

    fn audit(&self) -> Result<Rows> {
        let mut rows = Rows::new();
        for row in self.0.iter() {
            let (n, square) = row?;
            rows.push((number(&n)?, number(&square)?));
        }
        Ok(rows)
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Squares(sled::open("store")?))?;
    corpus_api::finish()
}
