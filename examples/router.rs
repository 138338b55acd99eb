//! The server's routes under `/ai`, in an application of your own: `cargo run --example router`.

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use fx_proxy::Config;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let api = fx_proxy::router(&Config::from_env()?).await?;
    let app = Router::new().route("/", get("Our own page")).nest("/ai", api);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("The base URL is http://{}/ai/v1", listener.local_addr()?);
    // The router tells local callers from strangers by their address.
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
