//! The one service that every plugin of the corpus provides. `native/subject.c` is the same for C and C++.

use tenon_sdk::prelude::*;

/// A square, and the build that worked it out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub build: u32,
    pub square: u64,
}

impl Answer {
    /// An answer from this build.
    pub fn new(square: u64) -> Self {
        Self { build: build(), square }
    }
}

/// What a store holds: numbers, each with its square.
pub type Rows = Vec<(u64, u64)>;

#[tenon_sdk::service(name = "subject")]
pub trait SubjectService {
    /// Squares `n` with the library under test. A store's answer acknowledges that it has written the row.
    fn square(&self, n: u64) -> Result<Answer>;

    /// Checks the store's integrity, and reads all of it.
    fn audit(&self) -> Result<Rows> {
        bail!("this plugin is no store")
    }
}

/// The same service, for the plugins whose library is async.
#[tenon_sdk::service(name = "subject")]
pub trait AsyncSubjectService {
    async fn square(&self, n: u64) -> Result<Answer>;

    async fn audit(&self) -> Result<Rows>;
}

/// The number that the runner has stamped into this library.
pub fn build() -> u32 {
    fixture_stamp::stamp().trim_end_matches(" fails").parse().unwrap_or(0)
}

/// The last step of each `apply`. It fails in the build that the runner has stamped to be rolled back.
pub fn finish() -> Result<()> {
    ensure!(!fixture_stamp::stamp().ends_with(" fails"), "this build is stamped to fail");
    Ok(())
}

/// A loopback port that stays the same from build to build: the plugin's own, or that of the HTTPS server.
pub fn port() -> Result<u16> {
    Ok(std::env::var("CORPUS_PORT")?.parse()?)
}

/// The first `n` odd numbers, one a line. They add up to the square of `n`.
pub fn odd_numbers(n: u64) -> String {
    (0..n).map(|i| format!("{}\n", 2 * i + 1)).collect()
}

/// Adds up numbers that stand one a line.
pub fn sum_of_lines(text: &str) -> Result<u64> {
    text.lines().map(|line| Ok(line.parse::<u64>()?)).sum()
}
