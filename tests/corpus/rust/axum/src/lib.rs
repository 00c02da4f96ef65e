//! An axum server on a fixed port, in a task of the context. The service asks whichever build holds that port.

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use corpus_api::{Answer, AsyncSubject, AsyncSubjectService, Rows};
use tenon_sdk::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn square(Path(n): Path<u64>) -> axum::Json<Answer> {
    axum::Json(Answer::new(n * n))
}

struct Client;

impl AsyncSubjectService for Client {
    async fn square(&self, n: u64) -> Result<Answer> {
        let mut stream = TcpStream::connect(("127.0.0.1", corpus_api::port()?)).await?;
        stream.write_all(format!("GET /{n} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        let mut response = String::new();
        stream.read_to_string(&mut response).await?;
        let (_, body) = response.split_once("\r\n\r\n").context("the response has no body")?;
        Ok(tenon_sdk::serde_json::from_str(body)?)
    }

    async fn audit(&self) -> Result<Rows> {
        bail!("this plugin is no store")
    }
}

#[tenon_sdk::plugin(name = "subject", provides(AsyncSubject))]
async fn apply(ctx: Context) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", corpus_api::port()?)).await?;
    let app = Router::new().route("/{n}", get(square));
    ctx.spawn(async move { Ok(axum::serve(listener, app).await?) })?;
    AsyncSubject::provide(&ctx, Client)?;
    corpus_api::finish()
}
