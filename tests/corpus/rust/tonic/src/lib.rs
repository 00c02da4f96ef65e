//! A tonic server on a fixed port, in a raw `tokio::spawn`. The service asks whichever build holds that port.

use corpus_api::{Answer, AsyncSubject, AsyncSubjectService, Rows};
use generated::squares_client::SquaresClient;
use generated::squares_server::{Squares, SquaresServer};
use std::net::SocketAddr;
use tenon_sdk::prelude::*;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/corpus.Squares.rs"));
}

#[derive(Clone, prost::Message)]
pub struct Question {
    #[prost(uint64, tag = "1")]
    n: u64,
}

#[derive(Clone, prost::Message)]
pub struct Reply {
    #[prost(uint32, tag = "1")]
    build: u32,
    #[prost(uint64, tag = "2")]
    square: u64,
}

struct Calculator;

#[tonic::async_trait]
impl Squares for Calculator {
    async fn square(&self, request: Request<Question>) -> Result<Response<Reply>, Status> {
        let n = request.into_inner().n;
        Ok(Response::new(Reply { build: corpus_api::build(), square: n * n }))
    }
}

struct Client(SquaresClient<Channel>);

impl AsyncSubjectService for Client {
    async fn square(&self, n: u64) -> Result<Answer> {
        let Reply { build, square } = self.0.clone().square(Question { n }).await?.into_inner();
        Ok(Answer { build, square })
    }

    async fn audit(&self) -> Result<Rows> {
        bail!("this plugin is no store")
    }
}

#[tenon_sdk::plugin(name = "subject", provides(AsyncSubject))]
async fn apply(ctx: Context) -> Result<()> {
    let address = SocketAddr::from(([127, 0, 0, 1], corpus_api::port()?));
    let incoming = TcpIncoming::bind(address)?.with_nodelay(Some(true));
    tokio::spawn(Server::builder().add_service(SquaresServer::new(Calculator)).serve_with_incoming(incoming));
    let client = SquaresClient::connect(format!("http://{address}")).await?;
    AsyncSubject::provide(&ctx, Client(client))?;
    corpus_api::finish()
}
