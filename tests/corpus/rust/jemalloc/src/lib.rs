//! jemalloc as the global allocator. `../jemalloc-dynamic-tls` builds this file with another feature.

use corpus_api::{Answer, Subject, SubjectService};
use tenon_sdk::prelude::*;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

struct Allocating;

impl SubjectService for Allocating {
    fn square(&self, n: u64) -> Result<Answer> {
        Ok(Answer::new(corpus_api::sum_of_lines(&corpus_api::odd_numbers(n))?))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Allocating)?;
    corpus_api::finish()
}
