//! Passages' vectors in the database.

use super::*;

on_each_database!(
    another_replica_pays_nothing_again,
    another_model_does_not_get_them,
    those_that_nothing_uses_are_erased
);

/// A server with a data folder of its own, once it has found a page by its meaning.
async fn replica(mock: &MockServer, database: &Database, settings: &[(&str, &str)]) -> Proxy {
    let settings = [&WITH_EMBEDDER[..], &database.settings(), settings].concat();
    let proxy = Proxy::start_in(folder_with(&HANDBOOK), mock, &settings).await;
    assert_eq!(proxy.search_paths("wages").await, ["/pay.md"]);
    proxy
}

async fn another_replica_pays_nothing_again(database: Database) {
    let mock = MockServer::with_embedder(embed).await;
    let _both = [replica(&mock, &database, &[]).await, replica(&mock, &database, &[]).await];
    assert_eq!(mock.times_embedded("Salaries"), 1);
}

async fn another_model_does_not_get_them(database: Database) {
    let mock = MockServer::with_embedder(embed).await;
    replica(&mock, &database, &[]).await;
    replica(&mock, &database, &[("FX_EMBEDDING_MODEL", "another")]).await;
    replica(&mock, &database, &[("FX_EMBEDDING_PASSAGE_PREFIX", "passage:")]).await;
    replica(&mock, &database, &[]).await;
    assert_eq!(mock.times_embedded("Salaries"), 3);
}

async fn those_that_nothing_uses_are_erased(database: Database) {
    let mock = MockServer::with_embedder(embed).await;
    replica(&mock, &database, &[("FX_EMBEDDING_MODEL", "retired")]).await;
    replica(&mock, &database, &[]).await;
    database.execute("UPDATE fx_vectors SET used_day = used_day - 80").await;
    replica(&mock, &database, &[]).await;
    database.execute("UPDATE fx_vectors SET used_day = used_day - 80").await;
    let _sweeper = Proxy::start(&mock, &[database.settings()[0], ("FX_RETENTION_SECONDS", "1")]).await;
    eventually(async || database.execute("SELECT space FROM fx_vectors").await == 3).await;
    replica(&mock, &database, &[]).await;
    assert_eq!(mock.times_embedded("Salaries"), 2);
}
