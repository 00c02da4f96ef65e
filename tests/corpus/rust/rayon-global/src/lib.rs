//! rayon's global pool, whose threads never end.

use corpus_api::{Answer, Subject, SubjectService};
use rayon::prelude::*;
use tenon_sdk::prelude::*;

struct Parallel;

impl SubjectService for Parallel {
    fn square(&self, n: u64) -> Result<Answer> {
        Ok(Answer::new((0..n).into_par_iter().map(|i| 2 * i + 1).sum()))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Parallel)?;
    corpus_api::finish()
}
