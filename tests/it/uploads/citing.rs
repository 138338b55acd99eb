//! The `file_search` tool on stores.

use super::*;
use crate::{assert_has, assert_lacks};

fn annotations(response: &Value) -> Value {
    output_items(response, "message").pop().unwrap()["content"][0]["annotations"].clone()
}

#[tokio::test]
async fn an_upload_is_cited_as_a_file_and_a_crawled_page_by_its_url() {
    let mock = MockServer::start().await;
    let proxy = Proxy::start_in(folder_with(&[PAY]), &mock, &[("FX_KB", "docs")]).await;
    let (file, answer) =
        (proxy.upload(LEAVE).await, "Staff 🌴 get 28 days of paid holiday [S1][S1].\n\nSalaries arrive last [S2]");
    let store = proxy.new_store(json!({"file_ids": [file], "attributes": {"year": 2026}})).await;
    mock.script([look_up("holiday"), look_up("salaries"), say(answer)]);
    let response = proxy.stream(file_search(&[&store, "default"])).await;
    assert_has!(response["output_text"], "of paid holiday.\\n\\nSalaries arrive last ([Pay](kb://default/pay.md#pay))");
    assert_eq!(
        annotations(&response)[0],
        json!({"type": "file_citation", "file_id": file, "filename": "leave.md", "index": 35})
    );
    assert_eq!(pluck(as_list(&annotations(&response)), "/type"), ["file_citation", "url_citation"]);
    let checked = &response["fx"]["citations"][0];
    assert_eq!([&checked["file_id"], &checked["filename"], &checked["support"]], [&*file, "leave.md", "supported"]);
    let result = &output_items(&response, "file_search_call")[0]["results"][0];
    assert_eq!([&result["file_id"], &result["attributes"]], [&json!(file), &json!({"year": 2026})]);
}

#[tokio::test]
async fn a_pdf_is_cited_with_its_page_however_the_model_came_to_it() {
    let (mock, proxy) = start([]).await;
    let pages = ["Tides turn twice a day", "The winter ferry serves soup", "Cranes lift the heavy boxes"];
    let store = proxy.store_of(&[("guide.pdf", pdf_with_pages(&pages))]).await;
    let read = || call("knowledgebase_get", json!({"path": "guide.pdf"}));
    for (step, answer) in
        [(look_up("soup"), " [S1]."), (look_up("soup"), " [S1]"), (look_up("soup"), "."), (read(), " [S2].")]
    {
        mock.script([step, say(&format!("{}{answer}", pages[1]))]);
        let response = proxy.ask(file_search(&[&store])).await;
        assert_eq!(pluck(as_list(&response["fx"]["citations"]), "/page"), [2], "{answer}");
        assert_eq!(response["fx"]["citations"][0]["support"], "supported");
        assert_eq!(pluck(as_list(&response["output"]), "/type"), ["file_search_call", "message"]);
    }
}

#[tokio::test]
async fn a_filter_hides_a_file_from_every_tool() {
    let (mock, proxy) = start([]).await;
    let (store, secret) = (proxy.store_of(&[LEAVE]).await, proxy.upload(PAY).await);
    proxy
        .post(&format!("/v1/vector_stores/{store}/files"), json!({"file_id": secret, "attributes": {"secret": true}}))
        .await
        .ok();
    proxy.settled(&store).await;
    let (mut request, near_miss) = (file_search(&[&store]), &secret[..secret.len() - 1]);
    request["fx"] = json!({"strategy": "agent"});
    let ask = async |request: &Value| {
        let gets = ["pay.md", &secret, near_miss].map(|path| call("knowledgebase_get", json!({"path": path})));
        mock.script([&[look_up("salaries"), call("knowledgebase_list", json!({}))][..], &gets, &[say(".")]].concat());
        proxy.ask(request.clone()).await;
        mock.tool_results()
    };
    let open = ask(&request).await;
    assert!(open.len() == 5 && open.iter().all(|result| result.contains(&secret)), "{open:?}");
    request["tools"][0]["filters"] = json!({"type": "ne", "key": "secret", "value": true});
    let filtered = ask(&request).await.concat();
    assert_has!(filtered, "leave.md");
    assert_lacks!(filtered, "Salaries", "pay.md", secret);
}
