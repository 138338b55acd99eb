//! The default knowledge base, through the vector-store routes.

use std::sync::Arc;

use super::*;

/// A server whose base is a folder with these files. It is `docs` in the server's own folder.
pub async fn serve_folder(files: &[(&str, impl AsRef<[u8]>)]) -> (World, Proxy) {
    let (world, folder) = (World::start().await, Arc::new(tempfile::tempdir().unwrap()));
    for (name, content) in files {
        let path = folder.path().join("docs").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let proxy = Proxy::start_in(folder, &world, &[("FX_KB", "docs")]).await;
    (world, proxy)
}

impl Proxy {
    /// Once the first crawl has ended.
    pub async fn base(&self) -> Value {
        let read = async || self.get("/v1/vector_stores/default").await.ok();
        eventually(async || read().await["status"] != "in_progress").await;
        read().await
    }

    pub async fn hits(&self, query: &str) -> Value {
        self.base().await;
        self.post("/v1/vector_stores/default/search", json!({"query": query})).await.ok()["data"].take()
    }

    /// The paths of the hits, best first.
    pub async fn find(&self, query: &str) -> Vec<Value> {
        pluck(all(&self.hits(query).await), "/filename")
    }

    /// The files with this status, in the order of their paths.
    pub async fn files(&self, status: &str) -> Value {
        self.base().await;
        self.get(&format!("/v1/vector_stores/default/files?order=asc&limit=100&filter={status}")).await.ok()["data"]
            .take()
    }

    pub async fn indexed_paths(&self) -> Vec<Value> {
        pluck(all(&self.files("completed").await), "/attributes/path")
    }
}
