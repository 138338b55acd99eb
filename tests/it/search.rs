//! Search providers. The replies here are written from the providers' documentation.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const URL: &str = "https://docs.example.com/tides";

fn gateway(result: Value) -> Page {
    Page::new("text/event-stream", format!("data: {}\n\n", json!({"type": "tool-result", "result": result})))
}

#[tokio::test]
async fn each_provider_gets_its_own_fields_and_gives_its_hits() {
    let ddg = format!(
        "<div id=links><div class='result web-result'><a class=result__a href='//duckduckgo.com/l/?uddg={URL}'>T</a><a class=result__snippet>At <b>six</b></a>"
    );
    let cases = [
        ("ddg", "/html/", Page::html(ddg), "site%3Aexample.com&b=&kl=de-de&df=w"),
        ("searxng", "/search", Page::json(json!({"results": [{"url": URL, "content": "At six"}]})), "time_range=week"),
        (
            "brave",
            "/res/v1/web/search",
            Page::json(json!({"web": {"results": [{"url": URL, "description": "At <strong>six</strong>"}]}})),
            "freshness=pw&country=DE",
        ),
        (
            "tavily",
            "/search",
            Page::json(json!({"results": [{"url": URL, "content": "At six"}]})),
            r#""time_range":"week","country":"germany""#,
        ),
        (
            "exa",
            "/search",
            Page::json(json!({"results": [{"url": URL, "highlights": ["At six"]}]})),
            r#"Z","userLocation":"DE""#,
        ),
        (
            "serper",
            "/search",
            Page::json(json!({"organic": [{"link": URL, "snippet": "At six"}]})),
            r#""tbs":"qdr:w","gl":"de""#,
        ),
        (
            "perplexity",
            "/v3/ai/language-model",
            gateway(json!({"results": [{"url": URL, "snippet": "At six"}]})),
            r#""searchRecencyFilter":"week","country":"DE""#,
        ),
        (
            "parallel",
            "/v3/ai/language-model",
            gateway(json!({"results": [{"url": URL, "excerpts": ["At six"]}]})),
            r#""location":"de""#,
        ),
        (
            "tako",
            "/v3/ai/language-model",
            gateway(json!({"web_results": [{"url": URL, "snippet": "At six"}]})),
            r#""countryCode":"DE""#,
        ),
    ];
    for (name, path, reply, fields) in cases {
        let script =
            [call("web_search", json!({"query": "tides", "site": "example.com", "freshness": "week"})), say(".")];
        let (mock, proxy) = start_with(script, &[("SEARCH_PROVIDER", name), ("SEARCH_API_KEY", "search-key")]).await;
        mock.serve(path, reply);
        let response = proxy.ask(json!({"tools": [{"type": "web_search", "user_location": {"country": "de"}}]})).await;
        assert_eq!(response["fx"]["tools"][0]["provider"], name);
        assert_has!(mock.tool_results()[0], URL, "At six");
        let hit = mock.requests_to(path).remove(0);
        assert_has!(format!("{}{}", hit.query, String::from_utf8_lossy(&hit.body)), "example.com", fields);
        assert_eq!(format!("{:?}", hit.headers).contains("search-key"), !matches!(name, "ddg" | "searxng"));
    }
}

/// Three providers, each broken in its own way, and the Response of a run that has tried them.
async fn search_with_broken_providers() -> (MockServer, Proxy, Value) {
    let mock = MockServer::start().await;
    mock.serve("/html/", Page::html("<form id=challenge-form>"));
    mock.serve("/dead/search", Page::json(json!({"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]})));
    mock.serve("/paid/search", Page::json(json!({"detail": {"error": "over the plan"}})).status(432));
    let (dead, paid) = (mock.url_of("/dead"), mock.url_of("/paid"));
    let settings = [
        ("SEARCH_PROVIDER", "ddg, SearXNG,tavily"),
        ("FX_SEARCH_SEARXNG_URL", &dead),
        ("FX_SEARCH_TAVILY_URL", &paid),
        ("FX_SEARCH_TAVILY_KEY", "k"),
    ];
    let proxy = Proxy::start(&mock, &settings).await;
    mock.script([search("herons"), say(".")]);
    let response = proxy.ask(json!({})).await;
    (mock, proxy, response)
}

#[tokio::test]
async fn a_wrong_address_is_blamed_on_the_variable_that_gave_it() {
    let mock = MockServer::start().await;
    let nowhere = mock.url_of("/nowhere");
    let settings = [
        ("SEARCH_PROVIDER", "searxng,tavily"),
        ("SEARCH_BASE_URL", &nowhere),
        ("FX_SEARCH_TAVILY_URL", &nowhere),
        ("FX_SEARCH_TAVILY_KEY", "k"),
    ];
    let refusal = run_command(&mock, &settings, &["search", "herons"]).await.stderr;
    assert_has!(refusal, "(SEARCH_BASE_URL). tavily answered 404", "Check its URL (FX_SEARCH_TAVILY_URL)");
}

#[tokio::test]
async fn a_search_that_fails_gives_the_cause_for_each_provider() {
    let (_mock, _proxy, response) = search_with_broken_providers().await;
    assert_eq!(response["output"][0]["status"], "failed");
    assert_has!(response["fx"]["tools"][0]["error"], "bot challenge", "CAPTCHA", "over the plan");
}

#[tokio::test]
async fn a_broken_provider_is_logged_with_its_remedy_and_without_the_query() {
    let (_mock, proxy, _) = search_with_broken_providers().await;
    assert_has!(proxy.log(), "settings.yml");
    assert_lacks!(proxy.log(), "herons");
}

#[tokio::test]
async fn the_next_provider_takes_over_from_a_broken_one() {
    let (mock, proxy, _) = search_with_broken_providers().await;
    mock.serve("/paid/search", Page::json(json!({"results": [{"url": URL}]})));
    assert_has!(proxy.tool_result(&mock, "web_search", json!({"query": "herons"})).await, URL);
    assert_eq!(mock.requests_to("/html/").len(), 1, "a challenge pauses the provider");
}

#[tokio::test]
async fn results_that_a_caller_paid_for_are_cached_for_that_caller_only() {
    let (mock, mut proxy) = start_with([], &[("SEARCH_PROVIDER", "perplexity")]).await;
    mock.serve("/v3/ai/language-model", gateway(json!({"results": []})));
    for (key, cached) in [("ann", false), ("ann", true), ("bob", false)] {
        proxy.use_key(key);
        mock.script([search("a"), say(".")]);
        assert_eq!(proxy.ask(json!({})).await["fx"]["tools"][0]["cached"], cached);
    }
    assert_eq!(
        mock.requests_to("/v3").iter().map(|hit| &hit.headers["authorization"]).collect::<Vec<_>>(),
        ["Bearer ann", "Bearer bob"]
    );
}

#[tokio::test]
async fn a_callers_filters_hold_for_hits_pages_and_redirects() {
    let (mock, proxy) = start([]).await;
    mock.serve(
        "/search",
        Page::json(json!({"results": [{"url": "https://a.test/"}, {"url": "https://x.blocked.test/"}]})),
    );
    let hop = mock.serve("/hop", Page::redirect("http://blocked.test/"));
    mock.script([search("a"), fetch("https://blocked.test/"), fetch(&hop), say(".")]);
    let tools = json!([{"type": "web_search", "filters": {"blocked_domains": ["Blocked.test"]}}]);
    let input = format!("Read blocked.test and {hop}");
    let response =
        proxy.ask(json!({"input": input, "tools": tools, "include": ["web_search_call.action.sources"]})).await;
    assert_eq!(response["output"][0]["action"]["sources"], json!([{"type": "url", "url": "https://a.test/"}]));
    assert!(mock.tool_results()[1..].iter().all(|result| result.contains("outside the domains")));
}

#[tokio::test]
async fn without_external_web_access_no_page_can_be_fetched() {
    let (mock, proxy) = start([say(".")]).await;
    proxy.ask(json!({"tools": [{"type": "web_search", "external_web_access": false}]})).await;
    assert_eq!(mock.offered_tools(), ["web_search"]);
}
