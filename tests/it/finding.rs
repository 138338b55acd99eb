//! Which passage a search finds first.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn names_are_found_as_docs_write_them_and_as_people_mistype_them() {
    let (_mock, proxy) = serve_folder(&[
        ("c.md", "Install the C client with make, as you would any other."),
        ("cpp.md", "Install the C++ client."),
        ("sharp.md", "Install the C# client."),
        ("flag.md", "With `--dry-run`, nothing at all is changed."),
        ("words.md", "A run is dry."),
        ("arrow.md", "`->>` gives text."),
        ("null.md", "`??` picks a default, and `-V` prints the version."),
        ("verbose.md", "With `-v`, more is printed than you may want."),
        ("short.md", "`->` gives JSON."),
        ("camel.md", "`maxRetryCount` is 5."),
        ("view.md", "A materialized view is stored."),
    ])
    .await;
    for (query, path) in [
        ("the C client", "/c.md"),
        ("C# client", "/sharp.md"),
        ("c++", "/cpp.md"),
        ("--dry-run", "/flag.md"),
        ("what does ->> do?", "/arrow.md"),
        ("what is ->>?", "/arrow.md"),
        ("??", "/null.md"),
        ("-v", "/verbose.md"),
        ("retry count", "/camel.md"),
        ("max_retry_count", "/camel.md"),
        ("materalized", "/view.md"),
        ("veiw", "/view.md"),
    ] {
        assert_eq!(proxy.search_paths(query).await[0], path, "{query}");
    }
    assert!(proxy.search_paths("walrus").await.is_empty());
}

#[tokio::test]
async fn an_entry_of_a_list_is_a_passage_of_its_own() {
    let entries = [
        "`port` is where it listens for callers",
        "`workers` is how many threads run",
        "`log` is where lines are written",
    ];
    let (_mock, proxy) = serve_folder(&[("a.md", format!("# Options\n\n- {}", entries.join("\n- ")))]).await;
    assert_eq!(proxy.search_results("workers").await[0]["content"][0]["text"], format!("- {}", entries[1]));
}

#[tokio::test]
async fn the_canonical_version_comes_first_wherever_the_site_is_published() {
    let version = |text: &str| {
        format!("<link rel=canonical href=https://acme.test/manual/latest/a>{}", article("Sessions", text))
    };
    let files = [
        ("v1/a.html", version("Sessions last.")),
        ("latest/a.html", version("Sessions last for a day, unless you sign out.")),
    ];
    assert_eq!(serve_folder(&files).await.1.search_paths("sessions last").await, ["/latest/a.html", "/v1/a.html"]);
}

#[tokio::test]
async fn a_question_gets_the_page_in_its_own_language() {
    let (_mock, proxy) = serve_folder(&[
        ("en/a.md", "# Webhooks\n\nYou can add webhooks to the project, and they are called when it changes."),
        (
            "de/a.md",
            "# Webhooks\n\nSie können Webhooks anlegen, und ich rufe die Webhooks auf, wenn sich etwas ändert.",
        ),
        ("da/a.md", "# Webhooks\n\nYou can add webhooks to the project, and they are called when it changes."),
        ("ja/a.md", "# Webhooks\n\nWebhooks を追加すると、プロジェクトが変更されたときに Webhooks が呼び出されます。"),
    ])
    .await;
    for (query, path) in [
        ("How do I use webhooks?", "/en/a.md"),
        ("webhooks", "/en/a.md"),
        ("Wie benutze ich Webhooks?", "/de/a.md"),
        ("Webhooks の追加", "/ja/a.md"),
    ] {
        assert_eq!(proxy.search_paths(query).await[0], path, "{query}");
    }
}

async fn serve_page_with_anchors() -> (MockServer, Proxy) {
    let body = "<p>Early.<h2 id=ttl>Lifetime</h2><p>A day.<h3>Detail</h3><p id=é>Or less.<h2>Size</h2><p>Late.";
    serve_folder(&[("a.html", article("Settings", body))]).await
}

#[tokio::test]
async fn a_path_with_an_anchor_opens_and_cites_that_section() {
    let (mock, proxy) = serve_page_with_anchors().await;
    mock.script([call("knowledgebase_get", json!({"path": "/a.html#ttl"})), say("A day [S1].")]);
    assert_eq!(proxy.ask(json!({})).await["fx"]["citations"][0]["url"], "kb://default/a.html#ttl");
    assert_has!(mock.tool_results()[0], "## Lifetime\n\nA day.", "Or less.");
    assert_lacks!(mock.tool_results()[0], "Early", "Late");
}

#[tokio::test]
async fn an_anchor_may_be_percent_encoded_in_a_full_url() {
    let (mock, proxy) = serve_page_with_anchors().await;
    let result = proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "kb://default/a.html#%C3%A9"})).await;
    assert_has!(result, "Or less.");
    assert_lacks!(result, "A day");
}

#[tokio::test]
async fn an_unknown_anchor_gives_the_whole_page_and_says_so() {
    let (mock, proxy) = serve_page_with_anchors().await;
    let result = proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/a.html#unknown"})).await;
    assert_has!(result, "Early", "Late", "no such anchor");
}
