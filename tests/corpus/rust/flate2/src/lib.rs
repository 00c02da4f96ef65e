//! A round trip through gzip.

use corpus_api::{Answer, Subject, SubjectService};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use tenon_sdk::prelude::*;

struct RoundTrip;

impl SubjectService for RoundTrip {
    fn square(&self, n: u64) -> Result<Answer> {
        let numbers = corpus_api::odd_numbers(n);
        let packed = GzEncoder::new(numbers.as_bytes(), Compression::default());
        let text = std::io::read_to_string(GzDecoder::new(packed))?;
        Ok(Answer::new(corpus_api::sum_of_lines(&text)?))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, RoundTrip)?;
    corpus_api::finish()
}
