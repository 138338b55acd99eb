//! Uploading, and what is refused.

use super::*;
use crate::{assert_has, assert_lacks};

const PURPOSE: [(&str, &str); 1] = [("purpose", "assistants")];

#[tokio::test]
async fn a_files_name_is_only_text() {
    let (_mock, proxy) = start([]).await;
    let name = "../../<script>é [S1] 100%.html";
    let id = proxy.upload((name, "<p>Every employee has 28 days of paid holiday.")).await;
    assert_eq!(proxy.get(&format!("/v1/files/{id}")).await.ok()["filename"], name);
    let headers = proxy.get(&format!("/v1/files/{id}/content")).await.headers;
    assert_eq!([&headers["content-type"], &headers["content-disposition"]], ["application/octet-stream", "attachment"]);
    assert_eq!(proxy.found_in(&proxy.new_store(json!({"file_ids": [id]})).await, "holiday").await, [name]);
}

#[tokio::test]
async fn a_bad_upload_is_refused_by_its_cause_and_leaves_nothing() {
    let (_mock, proxy) = start_with([], &[("FX_MAX_FILE_BYTES", "3000000")]).await;
    let large = "zebra ".repeat(400_000);
    let unannounced =
        |body: Vec<u8>| reqwest::Body::wrap_stream(futures_util::stream::iter([std::io::Result::Ok(body)]));
    let whole = form("a.md", large.as_bytes(), &PURPOSE);
    for (body, status, cause) in [
        (form("a.md", large.as_bytes(), &[]).into(), 400, "'purpose' must be one of"),
        (form("a.md", b"", &PURPOSE).into(), 400, "empty"),
        (form(&"a".repeat(2000), b"text", &PURPOSE).into(), 400, "name can have"),
        (form("a.md", b"text", &[PURPOSE[0], ("expires_after[seconds]", "soon")]).into(), 400, "An expiry is"),
        (whole[..whole.len() / 2].to_vec().into(), 400, "multipart/form-data"),
        (unannounced(vec![b'x'; 6 << 20]), 400, "multipart/form-data"),
        (form("a.md", large.repeat(2).as_bytes(), &PURPOSE).into(), 413, "FX_MAX_FILE_BYTES"),
        (unannounced(form("a.md", large.repeat(2).as_bytes(), &PURPOSE)), 413, "FX_MAX_FILE_BYTES"),
    ] {
        assert_has!(proxy.post_form(body).await.error(status)["message"], cause);
    }
    assert_has!(proxy.post("/v1/files", json!({})).await.error(400)["message"], "multipart/form-data");
    assert_eq!(proxy.get("/v1/files").await.ok()["data"], json!([]));
    eventually(async || !proxy.data_folder_text().contains("zebra zebra")).await;
}

#[tokio::test]
async fn a_file_that_cannot_be_read_fails_alone_and_says_why() {
    let (_mock, proxy) = start([]).await;
    let files: [(&str, &[u8]); 4] = [
        ("logo.png", b"\x89PNG\r\n"),
        ("torn.pdf", b"%PDF-1.4 torn"),
        ("blank.md", b"\n\n"),
        (LEAVE.0, LEAVE.1.as_bytes()),
    ];
    let store = proxy.store_of(&files).await;
    let counts = json!({"in_progress": 0, "completed": 1, "failed": 3, "cancelled": 0, "total": 4});
    assert_eq!(proxy.settled(&store).await["file_counts"], counts);
    let failed = proxy.get(&format!("/v1/vector_stores/{store}/files?filter=failed&order=asc")).await.ok();
    assert_eq!(
        pluck(as_list(&failed["data"]), "/last_error/code"),
        ["unsupported_file", "invalid_file", "invalid_file"]
    );
    assert_has!(failed, "'logo.png' could not be read", "the PDF is damaged", "it has no text");
    assert_eq!(proxy.found_in(&store, "holiday").await, [LEAVE.0]);
}

#[tokio::test]
async fn uploads_are_refused_where_nothing_may_be_stored() {
    let (_mock, proxy) = start_with([], &[("FX_DATABASE_URL", "none")]).await;
    assert_has!(proxy.post_form(form("a.md", b"text", &PURPOSE)).await.error(400)["message"], "FX_DATABASE_URL");
    assert_has!(proxy.post("/v1/vector_stores", json!({})).await.error(400)["message"], "FX_DATABASE_URL");

    let keys = "[[keys]]\nname = 'page'\nkey = 'public-key-1'\npublic = true\ntokens_per_day = 9\n\
                [[keys]]\nname = 'shy'\nkey = 'private-key-1'\nstore = false";
    let mock = MockServer::start().await;
    let mut proxy = Proxy::start_in(folder_with(&HANDBOOK), &mock, &[("FX_KB", "docs"), ("FX_CONFIG", keys)]).await;
    for (key, status, cause) in [("public-key-1", 403, "public key"), ("private-key-1", 400, "store = false")] {
        proxy.use_key(key);
        assert_has!(proxy.post_form(form("a.md", b"text", &PURPOSE)).await.error(status)["message"], cause);
        assert_has!(proxy.post("/v1/vector_stores", json!({})).await.error(status)["message"], cause);
    }
}

#[tokio::test]
async fn a_request_can_name_an_uploaded_file_or_image() {
    let (mock, mut proxy) = start([say("Yes.")]).await;
    let (text, image) = (proxy.upload(LEAVE).await, proxy.upload(("logo", b"\x89PNG\r\n")).await);
    let input = |kind: &str, id: &str| json!({"input": [{"role": "user", "content": [{"type": kind, "file_id": id}]}]});
    proxy.ask(input("input_file", &text)).await;
    assert_has!(mock.last_model_request(), "leave.md", "28 days");
    assert_lacks!(mock.last_model_request(), "web_search");
    proxy.ask(input("input_image", &image)).await;
    assert_has!(mock.last_model_request(), "data:image/png;base64,iVBORw0K");
    assert_has!(proxy.create(input("input_image", &text)).await.error(400)["message"], "'leave.md' is no PNG");
    proxy.use_key("another-key");
    assert_eq!(proxy.create(input("input_file", &text)).await.error(404)["param"], "input[0].content[0]");
}
