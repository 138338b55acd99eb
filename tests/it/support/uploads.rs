//! Uploading files, and putting them into stores.

use http::Method;

use super::*;

pub const LEAVE: (&str, &str) = HANDBOOK[0];
pub const PAY: (&str, &str) = HANDBOOK[1];

/// A multipart body whose boundary is `B0UNDARY`. As in the SDKs, the file may come before the other fields.
pub fn form(name: &str, content: &[u8], fields: &[(&str, &str)]) -> Vec<u8> {
    let head = |name: &str| format!("--B0UNDARY\r\nContent-Disposition: form-data; name=\"{name}\"");
    let rest: String = fields.iter().map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", head(name))).collect();
    let start = format!("{}; filename=\"{name}\"\r\n\r\n", head("file"));
    [start.as_bytes(), content, b"\r\n", rest.as_bytes(), b"--B0UNDARY--\r\n"].concat()
}

impl Client {
    pub async fn post_form(&self, body: impl Into<reqwest::Body>) -> HttpReply {
        let request = self.request(Method::POST, "/v1/files").body(body);
        HttpReply::send(request.header("content-type", "multipart/form-data; boundary=B0UNDARY")).await
    }

    /// Gives the file's id.
    pub async fn upload(&self, (name, content): (&str, impl AsRef<[u8]>)) -> String {
        let file = self.post_form(form(name, content.as_ref(), &[("purpose", "assistants")])).await.ok();
        file["id"].as_str().unwrap().to_owned()
    }

    /// Makes a store, waits until its files are indexed, and gives its id.
    pub async fn new_store(&self, body: Value) -> String {
        let id = self.post("/v1/vector_stores", body).await.ok()["id"].as_str().unwrap().to_owned();
        self.settled(&id).await;
        id
    }

    pub async fn store_of(&self, files: &[(&str, impl AsRef<[u8]>)]) -> String {
        let mut ids = Vec::new();
        for (name, content) in files {
            ids.push(self.upload((name, content)).await);
        }
        self.new_store(json!({"file_ids": ids})).await
    }

    /// The store, once nothing of it is in progress.
    pub async fn settled(&self, store: &str) -> Value {
        let read = async || self.get(&format!("/v1/vector_stores/{store}")).await.ok();
        eventually(async || read().await["status"] != "in_progress").await;
        read().await
    }

    pub async fn hits_in(&self, store: &str, search: Value) -> Vec<Value> {
        as_list(&self.post(&format!("/v1/vector_stores/{store}/search"), search).await.ok()["data"]).to_vec()
    }

    /// The names of the files that are found, best first.
    pub async fn found_in(&self, store: &str, query: &str) -> Vec<Value> {
        pluck(&self.hits_in(store, json!({"query": query})).await, "/filename")
    }
}
