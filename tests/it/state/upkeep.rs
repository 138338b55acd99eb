//! Usage, and the commands that work on a running server's data.

use super::*;
use crate::{assert_has, assert_lacks};

const CONFIG: &str = "[models.priced]\ninput_price = 2\ncached_price = 0.5\noutput_price = 10.0\n\
    [[keys]]\nname = 'team'\nkey = 'team'\ninsights = true\n[[keys]]\nname = 'thrifty'\nkey = 'thrifty'\ndollars_per_month = 0.0005";

on_each_database!(replicas_add_up_every_run, a_budget_holds, one_user_is_erased, a_whole_key_is_erased, a_run_is_shown);

struct Service {
    mock: MockServer,
    proxy: Proxy,
    team: Client,
    database: Database,
}

impl Service {
    async fn start(database: Database) -> Self {
        let (mock, proxy) = start_with([say("Six.")], &Self::settings(&database)).await;
        let mut team = Client::new(proxy.url.clone());
        team.use_key("team");
        Self { mock, proxy, team, database }
    }

    fn settings(database: &Database) -> [(&str, &str); 3] {
        [("FX_CONFIG", CONFIG), ("PROXY_API_KEY", KEY), database.settings()[0]]
    }

    /// What a command printed, as an error if it failed.
    async fn command(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = Proxy::command(&self.mock, self.proxy.folder.path(), &Self::settings(&self.database));
        let output = command.args(arguments).stdin(std::process::Stdio::null()).output().await.unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    async fn usage(&self, query: &str) -> Vec<Value> {
        as_list(&self.proxy.get(&format!("/v1/usage?{query}")).await.ok()["data"]).to_vec()
    }

    /// Whether the database or any file of the server has this text.
    async fn has(&self, text: &str) -> bool {
        let file = self.database.0.strip_prefix("sqlite://");
        let files = file
            .into_iter()
            .flat_map(|file| ["", "-wal"].map(|ending| std::fs::read(format!("{file}{ending}")).unwrap_or_default()));
        let is_in_file =
            Vec::from_iter(files).iter().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some());
        is_in_file || self.database.holds(text).await || self.proxy.data_folder_text().contains(text)
    }
}

async fn replicas_add_up_every_run(database: Database) {
    let service = Service::start(database).await;
    let Service { mock, team, database, .. } = &service;
    let mut replica = Proxy::start(mock, &Service::settings(database)).await;
    replica.use_key("team");
    let usage =
        json!({"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}});
    let cached =
        Step::Stream(vec![text("."), Frame::Data(json!({"choices": [{"finish_reason": "stop"}], "usage": usage}))]);
    mock.script([search("tides"), cached, say("."), http_error(404, "No such model")]);
    assert_eq!(team.ask(json!({"model": "priced", "store": false})).await["fx"]["cost"], 0.0024 + 0.0003);
    replica
        .post("/v1/chat/completions", json!({"model": "priced", "messages": [{"role": "user", "content": "Hi"}]}))
        .await
        .ok();
    for model in ["=typo", "other-typo"] {
        team.create(json!({"model": model})).await.error(404);
    }
    eventually(async || pluck(&service.usage("key=team").await, "/runs") == [2, 2]).await;
    let rows = service.usage("since=2020-01-01").await;
    let fields = |row: &Value| {
        json!(["model", "input_tokens", "cached_tokens", "output_tokens", "searches", "cost"].map(|name| &row[name]))
    };
    assert_eq!(
        [fields(&rows[0]), fields(&rows[1])],
        [json!(["priced", 1200, 400, 120, 1, 0.003]), json!([null, 0, 0, 0, 0, null])]
    );
    assert_eq!(service.usage(&format!("after={}", rows[0]["id"].as_str().unwrap())).await, rows[1..]);
    assert_eq!((service.usage("model=PRICED").await.len(), service.usage("until=2020-01-01").await.len()), (1, 0));
    assert_has!(
        service.command(&["usage", "--csv"]).await.unwrap(),
        "day,key,model,",
        ",team,priced,2,1200,400,120,1,0.003\n"
    );
    assert_has!(service.command(&["usage"]).await.unwrap().lines().last().unwrap(), "total", " 4 ", "$0.0030");
}

async fn a_budget_holds(database: Database) {
    let mut service = Service::start(database).await;
    service.team.use_key("thrifty");
    assert_has!(service.team.create(json!({})).await.error(403)["message"], "no prices");
    service.team.ask(json!({"model": "priced"})).await;
    service.mock.script([hang()]);
    service.team.open_stream(json!({"model": "priced"})).await.until("response.output_text.delta").await;
    eventually(async || service.usage("").await[0]["runs"] == 2).await;
    assert_eq!(service.team.create(json!({"model": "priced"})).await.error(429)["code"], "insufficient_quota");
}

async fn one_user_is_erased(database: Database) {
    let service = Service::start(database).await;
    let team = &service.team;
    let conversation = team.post("/v1/conversations", json!({})).await.ok()["id"].take();
    let earlier = team.ask(json!({"input": "ann-HERON", "user": "ann"})).await;
    // As an earlier release stored it.
    service.database.execute("UPDATE fx_turns SET sender = NULL").await;
    team.ask(json!({"input": "ann-HERON", "safety_identifier": "ann", "user": "web", "conversation": conversation, "store": false})).await;
    let bobs = team.ask(json!({"input": "bob-HERON", "user": "anna", "conversation": conversation})).await;
    let others = service.proxy.ask(json!({"user": "ann"})).await;

    let erase = ["erase", "--key", "team", "--user", "ann"];
    assert_has!(
        service.command(&erase).await.unwrap_err(),
        "Responses: 1",
        "Other turns: 1",
        "questions: 2",
        "nothing was erased"
    );
    assert!(service.has("ann-HERON").await);
    service.command(&[&erase[..], &["--yes"]].concat()).await.unwrap();
    assert!(!service.has("ann-HERON").await);
    team.get(&path(&earlier)).await.error(404);
    team.get(&path(&bobs)).await.ok();
    service.proxy.get(&path(&others)).await.ok();
    assert_eq!(
        pluck(as_list(&service.proxy.get("/v1/insights/questions").await.ok()["data"]), "/question"),
        ["bob-HERON"]
    );
    team.ask(json!({"conversation": conversation})).await;
    assert_has!(service.mock.last_model_request(), "bob-HERON");
    assert_has!(service.command(&erase).await.unwrap(), "Nothing is stored");
}

async fn a_whole_key_is_erased(database: Database) {
    let service = Service::start(database).await;
    let (team, kept) = (&service.team, service.proxy.ask(json!({})).await);
    let store = team.store_of(&[("notes.md", "# Notes\n\nA heron stood there.")]).await;
    let conversation = team.post("/v1/conversations", json!({"metadata": {"bird": "heron"}})).await.ok()["id"].take();
    let first = team.ask(json!({"input": "heron"})).await;
    team.ask(json!({"input": "heron", "previous_response_id": first["id"]})).await;
    team.ask(json!({"input": "heron", "conversation": conversation})).await;
    assert_has!(service.command(&["erase", "--key", "taem", "--yes"]).await.unwrap_err(), "no key named 'taem'");
    service.command(&["erase", "--key", "team", "--yes"]).await.unwrap();
    assert_eq!((service.has("heron").await, service.database.turns().await), (false, 1));
    team.get(&format!("/v1/vector_stores/{store}")).await.error(404);
    service.proxy.get(&path(&kept)).await.ok();
    assert_eq!(
        (&team.get("/v1/files").await.ok()["data"], &service.usage("key=team").await[0]["runs"]),
        (&json!([]), &json!(3))
    );
}

async fn a_run_is_shown(database: Database) {
    let service = Service::start(database).await;
    service.mock.script([fetch(&service.mock.url_of("/tides")), say("The ferry carries 450 cars [S1].")]);
    let response = service.team.ask(json!({"input": "How big?\u{1b}[2J"})).await;
    service
        .team
        .post(&format!("{}/feedback", path(&response)), json!({"rating": "down", "comment": "Too many"}))
        .await
        .ok();
    let shown = service.command(&["show", response["id"].as_str().unwrap()]).await.unwrap();
    assert_has!(
        shown,
        "team",
        "How big?",
        "called web_fetch",
        "06:42",
        " ms",
        "450 cars [S1]",
        "Citation: unsupported",
        "200 in",
        "Too many"
    );
    assert_lacks!(shown, "\u{1b}");
    assert_has!(service.command(&["show", "resp_1"]).await.unwrap_err(), "no response 'resp_1'");
}

#[tokio::test]
async fn a_backup_serves_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::start(Database::sqlite(&folder)).await;
    let (response, copy) = (service.team.ask(json!({})).await, folder.path().join("it's a copy").display().to_string());
    service.command(&["backup", &copy]).await.unwrap();
    assert_has!(service.command(&["backup", &copy]).await.unwrap_err(), "exists");
    let restored = Service::start(Database(format!("sqlite:{copy}"))).await;
    assert_eq!(restored.team.get(&path(&response)).await.ok(), response);
    for (database, advice) in [("postgres://127.0.0.1:1/fx", "pg_dump"), ("sqlite:missing", "no database at")] {
        assert_has!(
            run_command(&service.mock, &[("FX_DATABASE_URL", database)], &["backup", "copy"]).await.stderr,
            advice
        );
    }
}
