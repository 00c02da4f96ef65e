//! A round trip through zstd, whose C code is bundled.

use corpus_api::{Answer, Subject, SubjectService};
use tenon_sdk::prelude::*;

struct RoundTrip;

impl SubjectService for RoundTrip {
    fn square(&self, n: u64) -> Result<Answer> {
        let packed = zstd::encode_all(corpus_api::odd_numbers(n).as_bytes(), 3)?;
        let text = String::from_utf8(zstd::decode_all(packed.as_slice())?)?;
        Ok(Answer::new(corpus_api::sum_of_lines(&text)?))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, RoundTrip)?;
    corpus_api::finish()
}
