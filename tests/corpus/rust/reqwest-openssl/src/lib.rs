//! reqwest with its default features, over HTTPS. Those of 0.12 use the system's OpenSSL, and those of 0.13 rustls.

use corpus_api::{Answer, AsyncSubject, AsyncSubjectService, Rows};
use tenon_sdk::prelude::*;

struct Fetcher(reqwest::Client);

impl AsyncSubjectService for Fetcher {
    async fn square(&self, n: u64) -> Result<Answer> {
        let url = format!("https://127.0.0.1:{}/{n}", corpus_api::port()?);
        let body = self.0.get(url).send().await?.error_for_status()?.text().await?;
        Ok(Answer::new(body.parse()?))
    }

    async fn audit(&self) -> Result<Rows> {
        bail!("this plugin is no store")
    }
}

#[tenon_sdk::plugin(name = "subject", provides(AsyncSubject))]
async fn apply(ctx: Context) -> Result<()> {
    let fetcher = Fetcher(reqwest::Client::new());
    fetcher.square(1).await?;
    AsyncSubject::provide(&ctx, fetcher)?;
    corpus_api::finish()
}
