//! Generates the gRPC client and server, without a `.proto` file or `protoc`.

use tonic_build::manual::{Builder, Method, Service};

fn main() {
    let method = Method::builder()
        .name("square")
        .route_name("Square")
        .input_type("crate::Question")
        .output_type("crate::Reply")
        .codec_path("tonic_prost::ProstCodec")
        .build();
    Builder::new().compile(&[Service::builder().name("Squares").package("corpus").method(method).build()]);
}
