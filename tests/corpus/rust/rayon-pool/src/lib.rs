//! rayon with a pool of the plugin's own, whose threads end when the service is dropped.

use corpus_api::{Answer, Subject, SubjectService};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tenon_sdk::prelude::*;

struct Parallel(ThreadPool);

impl SubjectService for Parallel {
    fn square(&self, n: u64) -> Result<Answer> {
        let square = self.0.install(|| (0..n).into_par_iter().map(|i| 2 * i + 1).sum());
        Ok(Answer::new(square))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Parallel(ThreadPoolBuilder::new().build()?))?;
    corpus_api::finish()
}
