//! Seeded mixes of replies and faults.

use futures_util::StreamExt;
use http::Method;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const PIECES: &[&str] = &[
    "Six",
    " ",
    "\n",
    "😀",
    "[S1]",
    "[S",
    "1]",
    "[S9]",
    "`",
    "```\n",
    "[a](",
    "http://x)",
    "<think>",
    "</think>",
    ".",
];

fn random_text(rng: &mut StdRng) -> String {
    let text = (0..rng.random_range(1..12)).map(|_| *PIECES.choose(rng).unwrap()).collect::<String>();
    // Thinking with no opening tag is the one thing that a stream cannot take back, so the tag comes first.
    format!("<think></think>{text}</think>End")
}

#[tokio::test]
async fn a_stream_folds_to_the_json_reply_however_the_text_is_split() {
    let ((mock, proxy), mut rng) = (start([]).await, StdRng::seed_from_u64(1));
    for _ in 0..40 {
        let answer = random_text(&mut rng);
        mock.script([search("a"), Step::Stream(vec![text(&answer), finish("stop")])]);
        let whole = proxy.ask(json!({})).await;
        mock.script([search("a"), say(&answer)]);
        let streamed = proxy.stream(json!({})).await;
        for field in ["/type", "/content", "/summary", "/action", "/status"] {
            assert_eq!(
                pluck(as_list(&whole["output"]), field),
                pluck(as_list(&streamed["output"]), field),
                "{answer:?}"
            );
        }
    }
}

/// The question is the seed of what the model does at each step.
fn moody(request: &Value) -> Step {
    let messages = as_list(&request["messages"]);
    let seed: u64 = messages[1]["content"].as_str().unwrap().parse().unwrap();
    let mut rng = StdRng::seed_from_u64(seed * 100 + messages.len() as u64);
    match rng.random_range(0..10) {
        0 => Step::Stream(vec![text("half")]),
        1 => hang(),
        2 => http_error(400, "no"),
        3..7 => search(&seed.to_string()),
        _ => say(&random_text(&mut rng)),
    }
}

#[tokio::test]
async fn under_mixed_faults_every_stream_ends_once_and_nothing_is_left_open() {
    let (mock, proxy) = start_with([Step::Decide(moody)], &[("FX_UPSTREAM_IDLE_SECONDS", "1")]).await;
    let found = Page::json(json!({"results": [{"url": "https://a.test/"}]}));
    mock.serve_in_order(
        "/search",
        (0..200).map(|n| found.clone().status(if n % 3 == 0 { 500 } else { 200 })).collect::<Vec<_>>(),
    );
    let run = async |seed: u32| {
        let reply = proxy
            .request(Method::POST, "/v1/responses")
            .json(&json!({"input": seed.to_string(), "stream": true}))
            .send()
            .await
            .unwrap();
        // Every seventh client leaves at once.
        if reply.status() != 200 || seed.is_multiple_of(7) {
            return None;
        }
        let response = EventStream::new(reply).final_response().await;
        assert_eq!(proxy.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap())).await.ok(), response);
        Some(response["status"].clone())
    };
    let statuses: Vec<_> = futures_util::stream::iter(0..150).map(&run).buffer_unordered(25).collect().await;
    assert!(["completed", "failed"].iter().all(|status| statuses.contains(&Some(json!(status)))));
    eventually(async || {
        mock.open_streams() == 0 && proxy.get("/metrics").await.ok().to_string().contains("fx_open_runs 0")
    })
    .await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_disk_that_is_full_at_times_loses_no_acknowledged_response_and_leaks_nothing() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let ((mock, proxy), mut rng) = (start([say("Six.")]).await, StdRng::seed_from_u64(2));
    let pid = proxy.process.id().unwrap();
    let in_use = async || {
        let metrics = proxy.get("/metrics").await.ok();
        let tasks = metrics.as_str().unwrap().lines().find_map(|line| line.strip_prefix("fx_tasks ")?.parse().ok());
        (tasks.unwrap_or(usize::MAX), std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count())
    };
    let mut acknowledged = vec![proxy.stream(json!({})).await];
    let (tasks, files) = in_use().await;
    for _ in 0..60 {
        let is_full = rng.random_bool(0.4);
        let room = Rlimit { current: is_full.then_some(1), maximum: None };
        prlimit(Pid::from_raw(pid as i32), Resource::Fsize, room).unwrap();
        let response = proxy.stream(json!({})).await;
        assert_eq!(response["status"], if is_full { "failed" } else { "completed" });
        acknowledged.extend((!is_full).then_some(response));
    }
    // A few idle connections may come and go.
    eventually(async || matches!(in_use().await, (now, open) if now <= tasks + 3 && open <= files + 6)).await;
    let proxy = proxy.restart(&mock, &[]).await;
    for response in acknowledged {
        assert_eq!(proxy.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap())).await.ok(), response);
    }
}
