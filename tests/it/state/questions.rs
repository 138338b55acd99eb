//! Recorded questions, and feedback.

use super::*;
use crate::{assert_has, assert_lacks};

const QUESTIONS: &str = "/v1/insights/questions";
const KEYS: &str = "[knowledge.docs]\npath = 'docs'\n[[keys]]\nname = 'staff'\nkey = 'staff'\n\
    [[keys]]\nname = 'web'\nkey = 'web'\npublic = true\ninsights = true\nknowledge = ['docs']\ntokens_per_day = 9999\n\
    requests_per_minute_per_address = 1000\n";

on_each_database!(the_owner_sees_each_outcome, feedback_is_its_callers_and_goes_with_the_response, a_question_expires);

/// A server, whose client is the admin's, and a visitor's client.
async fn start_recording(database: &Database, more: &str) -> (MockServer, Proxy, Client) {
    let (mock, config) = (MockServer::start().await, format!("{KEYS}{more}"));
    let settings =
        [("FX_CONFIG", &*config), ("PROXY_API_KEY", KEY), ("FX_RETENTION_SECONDS", "1"), database.settings()[0]];
    let proxy = Proxy::start_in(folder_with(&[LEAVE]), &mock, &settings).await;
    let mut visitor = Client::new(proxy.url.clone());
    visitor.use_key("web");
    mock.script([say("The docs do not say.")]);
    (mock, proxy, visitor)
}

async fn listed(proxy: &Proxy, query: &str, field: &str) -> Vec<Value> {
    pluck(as_list(&proxy.get(&format!("{QUESTIONS}?{query}")).await.ok()["data"]), field)
}

async fn the_owner_sees_each_outcome(database: Database) {
    let (mock, proxy, mut visitor) = start_recording(&database, "retention_days = 1").await;
    let aside = Step::Stream(vec![
        text("Let me look."),
        tool_call("knowledgebase_search", json!({"query": "holiday"})),
        finish("tool_calls"),
    ]);
    let right = say(&format!("{} [S1]", LEAVE.1.lines().last().unwrap()));
    mock.script([
        aside.clone(),
        right,
        aside,
        say("It is 99 days [S1]."),
        say("No idea."),
        http_error(402, "Top up"),
        hang(),
    ]);
    for question in ["How much holiday?", "=1+1 bicycle parking?", "Parking\0 for bicycles?", "Anyone?"] {
        visitor.create(json!({"input": question})).await;
    }
    visitor.open_stream(json!({})).await.until("response.output_text.delta").await;
    eventually(async || listed(&proxy, "", "/id").await.len() == 5).await;
    assert_eq!(
        listed(&proxy, "order=asc", "/outcome").await,
        ["answered", "unanswered", "unanswered", "failed", "failed"]
    );
    let answered =
        proxy.get(&format!("{QUESTIONS}?outcome=Answered&key=web&kb=DOCS&since=2020-01-01")).await.ok()["data"].take();
    assert_has!(answered, "How much holiday?", "28 days", "leave.md", r#""tokens":220"#);
    assert_lacks!(answered, "Let me look", "127.0.0.1");

    let ids = listed(&proxy, "", "/id").await;
    assert_eq!(listed(&proxy, &format!("limit=2&after={}", ids[1].as_str().unwrap()), "/id").await, ids[2..4]);
    assert!(
        listed(&proxy, "until=2020-01-01", "/id").await.is_empty()
            && listed(&proxy, "key=staff", "/id").await.is_empty()
    );
    assert_eq!(proxy.get(&format!("{QUESTIONS}?since=soon")).await.error(400)["param"], "since");

    let summary = proxy.get("/v1/insights/summary").await.ok();
    assert_eq!(
        [pluck(as_list(&summary["unanswered"]), "/count"), pluck(as_list(&summary["cited_pages"]), "/count")],
        [[2], [1]]
    );
    assert_eq!(pluck(as_list(&summary["days"]), "/failed").iter().filter_map(Value::as_u64).sum::<u64>(), 2);
    assert_has!(
        proxy.get(&format!("{QUESTIONS}.csv")).await.ok().as_str().unwrap(),
        "\r\n'=1+1 bicycle",
        "holiday?,kb://docs/leave.md,"
    );

    for key in ["web", "staff"] {
        visitor.use_key(key);
        for path in [QUESTIONS, "/v1/insights/questions.csv", "/v1/insights/summary"] {
            visitor.get(path).await.error(403);
        }
    }
    mock.script([say(".")]);
    visitor.ask(json!({})).await;
    assert_eq!(listed(&proxy, "", "/id").await, ids);
}

async fn feedback_is_its_callers_and_goes_with_the_response(database: Database) {
    let team = "retention_days = 1\n[[keys]]\nname = 'team'\nkey = 'team'\ninsights = true\nretention_days = 1";
    let (_mock, proxy, mut visitor) = start_recording(&database, team).await;
    let route = format!("{}/feedback", path(&visitor.stream(json!({"store": false})).await));
    visitor.post(&route, json!({"rating": "up"})).await.ok();
    visitor.post(&route, json!({"rating": " Down", "comment": "No help"})).await.ok();
    for body in [json!({}), json!({"rating": "meh"}), json!({"rating": "up", "comment": "x".repeat(2001)})] {
        visitor.post(&route, body).await.error(400);
    }
    proxy.post(&route, json!({"rating": "up"})).await.error(404);
    assert_eq!(listed(&proxy, "rating=down", "/feedback").await, [json!({"rating": "down", "comment": "No help"})]);

    visitor.use_key("team");
    let response = visitor.ask(json!({})).await;
    assert_eq!(listed(&proxy, "key=team", "/id").await, [response["id"].clone()]);
    visitor.delete(&path(&response)).await.ok();
    assert!(listed(&proxy, "key=team", "/id").await.is_empty());
}

async fn a_question_expires(database: Database) {
    let (_mock, _proxy, visitor) = start_recording(&database, "retention_seconds = 3").await;
    visitor.ask(json!({})).await;
    assert_eq!(database.execute("SELECT id FROM fx_questions").await, 1);
    eventually(async || database.execute("SELECT id FROM fx_questions").await == 0).await;
}
