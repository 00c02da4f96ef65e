//! A regular expression in a static, as the crate's manual advises.

use corpus_api::{Answer, Subject, SubjectService};
use regex::Regex;
use std::sync::LazyLock;
use tenon_sdk::prelude::*;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+").unwrap());

struct Finder;

impl SubjectService for Finder {
    fn square(&self, n: u64) -> Result<Answer> {
        let mut square = 0;
        for found in NUMBER.find_iter(&corpus_api::odd_numbers(n)) {
            square += found.as_str().parse::<u64>()?;
        }
        Ok(Answer::new(square))
    }
}

#[tenon_sdk::plugin(name = "subject", provides(Subject))]
fn apply(ctx: Context) -> Result<()> {
    Subject::provide(&ctx, Finder)?;
    corpus_api::finish()
}
