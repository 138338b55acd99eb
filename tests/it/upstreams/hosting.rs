//! Servers as people host them: behind a password, with a certificate of their own, or below a redirect.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::*;
use crate::{assert_has, assert_lacks};

/// `team:high@tide`.
const BASIC: &str = "Basic dGVhbTpoaWdoQHRpZGU=";

fn with_password(url: &str) -> String {
    url.replace("//", "//team:high%40tide@")
}

#[track_caller]
fn assert_only_basic(mock: &MockServer, prefix: &str) {
    let requests = mock.requests_to(prefix);
    assert!(!requests.is_empty(), "{prefix}");
    for request in requests {
        assert_eq!(Vec::from_iter(request.headers.get_all("authorization")), [BASIC], "{}", request.path);
    }
}

/// An MCP server with one tool. It has `initialize` or `server/discover`, and not both.
fn mcp_reply(request: &Value, start: &str) -> Page {
    let result = match request["method"].as_str().unwrap() {
        _ if request["id"].is_null() => return Page::default().status(202),
        "tools/list" => {
            json!({"resultType": "complete", "tools": [{"name": "roll", "inputSchema": {"type": "object"}}]})
        }
        method if method != start => {
            return Page::json(
                json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "No such method"}}),
            );
        }
        "initialize" => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "dice", "version": "1"}})
        }
        _ => {
            json!({"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {}, "ttlMs": 0, "cacheScope": "private"})
        }
    };
    Page::json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

/// The `mcp_list_tools` item of a request that names this server.
async fn listing(proxy: &Proxy, url: &str) -> Value {
    let tool = json!({"type": "mcp", "server_label": "dice", "server_url": url, "authorization": "mcp-servers-key"});
    proxy.ask(json!({"tools": [tool]})).await["output"][0].take()
}

#[tokio::test]
async fn a_password_in_a_url_is_the_one_authorization_of_every_kind_of_server() {
    let mock = MockServer::start().await;
    mock.serve("/docs/", Page::html(article("Berths", "<p>A berth costs nine pounds a night.")));
    mock.serve("/tavily/search", Page::json(json!({"results": []})));
    mock.serve_with("/mcp", |request| mcp_reply(request, "initialize"));
    let url = with_password(&mock.url);
    let config =
        format!("[knowledge.docs]\nurl = '{url}/docs/'\n[mcp.dice]\nurl = '{url}/mcp'\ntoken = 'mcp-servers-key'");
    let search_url = format!("{url}/tavily");
    let settings = [
        ("FX_GATEWAY_BASE_URL", &*url),
        ("FX_CONFIG", &config),
        ("SEARCH_PROVIDER", "tavily"),
        ("SEARCH_BASE_URL", &search_url),
        ("SEARCH_API_KEY", "k"),
    ];
    let proxy = Proxy::start(&mock, &settings).await;
    proxy.tool_result(&mock, "web_search", json!({"query": "tides"})).await;
    let hits = proxy.post("/v1/vector_stores/docs/search", json!({"query": "berth"})).await.ok();
    assert_has!(hits, "nine pounds");
    ["/v1/chat", "/tavily", "/docs", "/mcp"].iter().for_each(|prefix| assert_only_basic(&mock, prefix));
    assert_lacks!(format!("{hits}{}{}", proxy.log(), proxy.data_folder_text()), "high%40tide", "high@tide", BASIC);
}

#[tokio::test]
async fn the_password_of_a_public_upstream_is_not_spent_on_strangers() {
    let settings = [("FX_GATEWAY_BASE_URL", &*with_password("https://api.openai.com")), ("FX_LISTEN", "0.0.0.0:0")];
    assert_has!(run_command(&MockServer::start().await, &settings, &[]).await.stderr, "PROXY_API_KEY");
}

#[tokio::test]
async fn an_mcp_server_without_initialize_is_used() {
    let (mock, proxy) = start([say(".")]).await;
    let listed = listing(&proxy, &mock.serve_with("/mcp", |request| mcp_reply(request, "server/discover"))).await;
    assert_eq!(listed["tools"][0]["name"], "roll", "{listed}");
}

#[tokio::test]
async fn an_mcp_servers_redirect_is_followed_only_within_its_origin() {
    let ((mock, proxy), other) = (start([say(".")]).await, MockServer::start().await);
    mock.serve_with("/mcp/", |request| mcp_reply(request, "initialize"));
    for status in [301, 302, 307, 308] {
        let listed = listing(&proxy, &mock.serve("/mcp", Page::redirect("/mcp/").status(status))).await;
        assert_eq!(listed["tools"][0]["name"], "roll", "{status} {listed}");
    }
    assert_has!(listing(&proxy, &mock.serve("/away", Page::redirect(&other.url))).await["error"], "another origin");
    assert_has!(listing(&proxy, &mock.serve("/loop", Page::redirect("/loop"))).await["error"], "too many times");
    assert!(other.requests_to("/").is_empty());
}

#[tokio::test]
async fn an_mcp_servers_fault_is_told_in_words() {
    let (mock, proxy) = start([say(".")]).await;
    for (page, words) in [
        (Page::html("<p>Welcome"), "check its URL"),
        (Page::json(json!({"jsonrpc": "2.0", "id": 0, "result": {"a": 1}})), "check its URL"),
        (Page::json(json!({"hello": 1})), "check its URL"),
        (Page::default().status(401).header("www-authenticate", "Bearer"), "401"),
        (Page::default().status(404), "404"),
        (Page::default().status(500), "500"),
    ] {
        let error = listing(&proxy, &mock.serve("/mcp", page)).await["error"].take();
        assert_has!(error, words);
        assert_lacks!(error, "::", "Some(", "Transport", "JsonRpc");
    }
}

/// As `openssl req -x509` makes it: marked as an authority's. Without `names`, it has only its common name.
fn certificate(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(Vec::from_iter(names.iter().map(|name| name.to_string()))).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Puts TLS in front of the mock. Gives the URL, and the certificate as PEM.
async fn over_tls(mock: &MockServer, params: CertificateParams) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        config.with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let (acceptor, inner) = (TlsAcceptor::from(Arc::new(config.unwrap())), mock.url.replace("http://", ""));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, inner) = (acceptor.accept(stream), tokio::net::TcpStream::connect(inner.clone()));
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut handshake.await?, &mut inner.await?).await });
        }
    });
    (url, certificate.pem())
}

/// A server that reaches its model and its search engine at `url`, and trusts the certificates in `pem`.
async fn trusting(mock: &MockServer, url: &str, pem: &str) -> Proxy {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("trusted.pem"), pem).unwrap();
    let settings = [("FX_GATEWAY_BASE_URL", url), ("SEARCH_BASE_URL", url), ("SSL_CERT_FILE", "trusted.pem")];
    Proxy::start_in(folder, mock, &settings).await
}

#[tokio::test]
async fn a_servers_own_certificate_is_trusted_once_it_is_named() {
    let mock = MockServer::start().await;
    for params in [certificate("Our server", &["127.0.0.1"]), certificate("127.0.0.1", &[])] {
        let (url, pem) = over_tls(&mock, params).await;
        let proxy = trusting(&mock, &url, &pem.replace('\n', "\r\n")).await;
        assert_has!(proxy.tool_result(&mock, "web_search", json!({"query": "tides"})).await, "tide table");
    }
}

#[tokio::test]
async fn a_certificate_that_is_refused_gets_advice() {
    let mock = MockServer::start().await;
    let mut expired = certificate("127.0.0.1", &["127.0.0.1"]);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let (_, anothers) = over_tls(&mock, certificate("127.0.0.1", &["127.0.0.1"])).await;
    for (params, is_named, advice) in [
        (certificate("127.0.0.1", &["127.0.0.1"]), false, "SSL_CERT_FILE"),
        (certificate("127.0.0.1", &["other.test"]), true, "another name"),
        (certificate("other.test", &[]), true, "another name"),
        (expired, true, "expired"),
    ] {
        let (url, pem) = over_tls(&mock, params).await;
        let error =
            trusting(&mock, &url, if is_named { &pem } else { &anothers }).await.create(json!({})).await.error(502);
        assert_has!(error, "certificate", advice);
        assert_lacks!(error, "Start it", "Error", "EndEntity");
    }
    let plain = trusting(&mock, &mock.url.replace("http:", "https:"), &anothers).await;
    assert_has!(plain.create(json!({})).await.error(502), "http://");
    assert!(mock.requests_to("/").is_empty());
}
