//! Testing timeouts without waiting for them.

use std::time::Duration;

use super::proxy::variables;
use super::{Client, MockServer, Step};

/// Like `start_with`, but the server runs on the test's own runtime, so that `skip_seconds` moves its clock.
/// It has no database, whose timeouts would expire too.
pub async fn start_in_process(script: impl Into<Vec<Step>>, settings: &[(&str, &str)]) -> (MockServer, Client) {
    let (mock, data) = (MockServer::start().await, tempfile::tempdir().unwrap());
    mock.script(script);
    let (usual, own) =
        (variables(&mock), [("FX_DATA_DIR", data.path().to_str().unwrap()), ("FX_DATABASE_URL", "none")]);
    let all = usual.iter().map(|(name, value)| (*name, value.as_str())).chain(own).chain(settings.iter().copied());
    let server = fx_proxy::Server::bind(&fx_proxy::Config::from_variables(all).unwrap()).await.unwrap();
    let client = Client::new(format!("http://{}", server.address()));
    tokio::spawn(async move {
        let _kept = data;
        server.run(std::future::pending()).await;
    });
    (mock, client)
}

/// Moves tokio's clock forward, and lets it run on.
///
/// It must not stay paused. A paused clock jumps to the next timer whenever every task waits, even if they wait
/// for bytes that are on their way through a socket, so timeouts would expire at random.
pub async fn skip_seconds(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
