//! `fx-proxy eval`.

use crate::support::*;
use crate::{assert_has, assert_lacks};

/// Whether it passed, and all that it printed.
async fn eval(mock: &MockServer, questions: &str, more: &[&str]) -> (bool, String) {
    let folder = folder_with(&[LEAVE, PAY]);
    std::fs::write(folder.path().join("questions.csv"), questions).unwrap();
    let config = "[knowledge.handbook]\npath = 'docs'\n[[keys]]\nname = 'web'\nkey = 'k'\npublic = true\nknowledge = ['handbook']\n\
        tokens_per_day = 1\nmodel = 'cheap'";
    let mut command = Proxy::command(mock, folder.path(), &[("FX_CONFIG", config), ("FX_STRATEGY", "direct")]);
    let output = command.args(["eval", "questions.csv"]).args(more).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

#[tokio::test]
async fn pages_alone_are_checked_without_a_model() {
    let mock = MockServer::start().await;
    let questions =
        "\u{feff}Question,Pages\r\nHow much holiday?,leave.md\r\nHow much holiday is paid out?,overtime.md\r\n";
    let (passed, printed) = eval(&mock, questions, &["--kb", "handbook"]).await;
    assert_has!(printed, "[1/2] ok", "[2/2] MISS", "1 of 2 (50%)", "below the threshold of 80%");
    assert!(!passed && mock.model_requests().is_empty());
    assert!(eval(&mock, questions, &["--kb", "handbook", "--threshold", "0.5"]).await.0);
}

#[tokio::test]
async fn an_answer_passes_only_if_it_is_right_and_cited() {
    let mock = MockServer::start().await;
    mock.script([
        say(&format!("{} [S1]", LEAVE.1.lines().last().unwrap())),
        say("It is 128 days [S1]."),
        say("28."),
        http_error(400, "No"),
    ]);
    let questions: String = (1..5).map(|number| format!("How much holiday in year {number}?,leave,28\n")).collect();
    let (passed, printed) = eval(&mock, &format!("question,pages,words\n{questions}"), &["--key", "web"]).await;
    assert_has!(
        printed,
        "Hit rate         4 of 4",
        "Right            2 of 4",
        "Right and cited  1 of 4",
        "The answer lacks: 28"
    );
    assert_has!(printed, "Tokens           330", "The run failed");
    assert_eq!((passed, &mock.last_model_request()["model"]), (false, &json!("cheap")));
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named_with_its_fault() {
    let (passed, printed) = eval(&MockServer::start().await, "How much holiday?\n", &[]).await;
    assert_has!(printed, "questions.csv", "question,pages,words");
    assert_lacks!(printed, "Hit rate");
    assert!(!passed);
}

#[tokio::test]
async fn a_site_is_judged_as_it_is_now() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("questions.csv"), "question,pages\nzeppelin hangar,ferry").unwrap();
    for (text, passes) in [("<p>It lies by the zeppelin hangar.", true), ("<p>It lies by the pier.", false)] {
        let url = mock.serve("/ferry", Page::html(article("Ferry", text)));
        let output = Proxy::command(&mock, folder.path(), &[])
            .args(["eval", "questions.csv", "--kb", &url])
            .output()
            .await
            .unwrap();
        assert_eq!(output.status.success(), passes, "{output:?}");
    }
}
