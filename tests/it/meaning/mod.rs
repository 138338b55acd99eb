//! The optional models that embed, rerank and judge.

mod embedding;
mod hybrid;
mod judge;
mod rerank;

use crate::support::*;

/// A server whose default base is the `HANDBOOK`, with an embedder and these further settings.
async fn handbook(embedder: fn(&Value) -> Page, settings: &[(&str, &str)]) -> (MockServer, Proxy) {
    let mock = MockServer::with_embedder(embedder).await;
    let proxy = Proxy::start_in(folder_with(&HANDBOOK), &mock, &[&WITH_EMBEDDER, settings].concat()).await;
    (mock, proxy)
}

/// Whether a command succeeds in a folder with the `HANDBOOK`, and all that it prints.
async fn command(mock: &MockServer, settings: &[(&str, &str)], arguments: &[&str]) -> (bool, String) {
    let folder = folder_with(&HANDBOOK);
    let output = Proxy::command(mock, folder.path(), settings).args(arguments).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn overloaded(_: &Value) -> Page {
    Page::json(json!({"error": "overloaded"})).status(503)
}

fn hang(_: &Value) -> Page {
    Page::hang()
}

async fn last_error(proxy: &Proxy) -> Value {
    proxy.wait_for_index().await["last_error"]["message"].take()
}
