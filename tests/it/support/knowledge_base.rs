//! The default knowledge base, through the vector-store routes.

use std::sync::Arc;

use super::*;

/// Starts a server whose default knowledge base is a folder with these files: `docs`, in its working folder.
pub async fn serve_folder(files: &[(&str, impl AsRef<[u8]>)]) -> (MockServer, Proxy) {
    let mock = MockServer::start().await;
    let proxy = Proxy::start_in(folder_with(files), &mock, &[("FX_KB", "docs")]).await;
    (mock, proxy)
}

/// A working folder with these files in `docs`.
pub fn folder_with(files: &[(&str, impl AsRef<[u8]>)]) -> Arc<tempfile::TempDir> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join("docs").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    Arc::new(folder)
}

impl Proxy {
    /// Waits until the first crawl has ended and its vectors are stored, and gives the vector store object.
    pub async fn wait_for_index(&self) -> Value {
        let read = async || self.get("/v1/vector_stores/default").await.ok();
        eventually(async || read().await["status"] != "in_progress").await;
        read().await
    }

    /// The results of a search, best first, once the first crawl has ended.
    pub async fn search_results(&self, query: &str) -> Value {
        self.wait_for_index().await;
        self.post("/v1/vector_stores/default/search", json!({"query": query})).await.ok()["data"].take()
    }

    /// The paths of the hits, best first.
    pub async fn search_paths(&self, query: &str) -> Vec<Value> {
        pluck(as_list(&self.search_results(query).await), "/filename")
    }

    /// The files with this status, in the order of their paths.
    pub async fn files_with_status(&self, status: &str) -> Value {
        self.wait_for_index().await;
        self.get(&format!("/v1/vector_stores/default/files?order=asc&limit=100&filter={status}")).await.ok()["data"]
            .take()
    }

    pub async fn indexed_paths(&self) -> Vec<Value> {
        pluck(as_list(&self.files_with_status("completed").await), "/attributes/path")
    }
}
