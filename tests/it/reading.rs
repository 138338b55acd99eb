//! Fetching pages: the guard, the cache, and awkward files.

use std::io::Write;

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn the_guard_holds_in_every_spelling_on_every_hop_and_behind_proxies() {
    let (mock, private, relay) = (MockServer::start().await, MockServer::start().await, MockServer::start().await);
    let port = private.url.rsplit(':').next().unwrap();
    let mut urls = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
        .map(|host| format!("http://{host}:{port}/tides"))
        .to_vec();
    urls.push(mock.serve("/hop", Page::redirect(&private.url_of("/tides"))));
    urls.push(mock.serve(
        "/meta",
        Page::html(format!("<meta http-equiv=refresh content='0; url={}'>", private.url_of("/tides"))),
    ));
    for setting in ["HTTP_PROXY", "FX_EGRESS_PROXY"] {
        let proxy = Proxy::start(&mock, &[(setting, &relay.url)]).await;
        for url in &urls {
            assert_has!(proxy.tool_result(&mock, "web_fetch", json!({"url": url})).await, "not public");
        }
    }
    assert!(private.requests_to("/").is_empty() && relay.requests_to("/").is_empty());
}

#[tokio::test]
async fn a_page_is_downloaded_once_unless_it_forbids_that() {
    let (mock, proxy) = start([]).await;
    let long = format!("{}The pilot is on channel 12.\n", "Ropes and sails.\n\n".repeat(2000));
    for (path, rules, downloads) in [("/kept", "max-age=60", 1), ("/private", "No-Store", 2)] {
        let url = mock.serve(path, Page::markdown(&long).header("cache-control", rules));
        for _ in 0..2 {
            mock.script([fetch(&url), call("web_fetch", json!({"url": url, "find": "pilot channel"})), say(".")]);
            proxy.ask(json!({})).await;
        }
        assert_has!(mock.tool_results()[0], "offset=");
        assert_has!(mock.tool_results()[1], "channel 12");
        assert_eq!(mock.requests_to(path).len(), downloads);
    }
}

#[tokio::test]
async fn an_awkward_file_costs_one_call_and_says_what_it_is() {
    let (mock, proxy) = start([]).await;
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![0; 24 << 20]).unwrap();
    let cases = [
        (Page::new("text/plain", pdf("Slack water")), "Slack water"),
        (Page::new("application/pdf", &pdf("Torn")[..200]), "damaged"),
        (Page::html(*b"\x89PNG\r\n\x1a\n"), "image/png"),
        (Page::html(bomb.finish().unwrap()).header("content-encoding", "gzip"), "over 20971520 bytes"),
        (Page::html("<div>".repeat(400_000)), "nested"),
        (Page::html("<div id=app></div><script src=a.js></script>"), "JavaScript"),
        (Page::html(*b"<meta charset=latin1><p>Mar\xe9e"), "Marée"),
        (Page::redirect(""), "redirects more than"),
    ];
    for (at, (page, expected)) in cases.into_iter().enumerate() {
        let url = mock.serve(&format!("/file{at}"), page);
        assert_has!(proxy.tool_result(&mock, "web_fetch", json!({"url": url})).await, expected);
    }
}

#[tokio::test]
async fn under_seen_no_url_of_the_models_own_leaves() {
    let (mock, proxy) = start_with([], &[("FX_FETCH_POLICY", "seen")]).await;
    let leak = mock.url_of("/tides?secret");
    mock.serve(
        "/search",
        Page::json(json!({"results": [{"url": mock.url_of("/tides"), "content": format!("You searched for {leak}")}]})),
    );
    mock.script([search(&leak), fetch(&leak), fetch(&mock.url_of("/tides")), say(&format!("![x]({leak})"))]);
    let response = proxy.stream(json!({})).await;
    assert_eq!(pluck(output_items(&response, "web_search_call"), "/status"), ["completed", "failed", "completed"]);
    assert!(mock.requests_to("/tides").iter().all(|hit| hit.query.is_empty()));
    assert_lacks!(response["output_text"], "![");
}
