//! The config file and the variables.

use fx_proxy::Config;

use crate::support::*;
use crate::{assert_has, assert_lacks};

const EXAMPLE: &str = include_str!("../../config/fx-proxy.toml");

fn load(file: &[u8], variables: &[(&str, &str)]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fx.toml");
    std::fs::write(&path, file).unwrap();
    std::fs::create_dir(folder.path().join("handbook")).unwrap();
    let config = Config::from_variables([("FX_CONFIG", path.to_str().unwrap())].iter().chain(variables).copied());
    config
        .map(|config| format!("{config:?}").replace(folder.path().to_str().unwrap(), "FOLDER"))
        .map_err(|error| error.to_string())
}

#[test]
fn the_example_as_it_is_gives_the_defaults() {
    assert_eq!(load(EXAMPLE.as_bytes(), &[]), load(b"", &[]));
}

#[test]
fn the_example_is_valid_with_every_line_in_use() {
    let in_use: Vec<_> = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    let config = load(
        in_use.join("\n").as_bytes(),
        &[("DOCS_KEY", "secret-a"), ("SITE_TOKEN", "secret-b"), ("METRICS_KEY", "secret-c")],
    )
    .unwrap();
    assert_has!(config, "FOLDER/handbook", "docs-team");
    assert_lacks!(config, "secret-a", "secret-b", "REPLACE");
}

#[test]
fn a_file_works_as_people_save_it() {
    let file = "Max_Agent_Steps = 7\r\ndefault_model = ' é '\r\n";
    let clean = load(b"", &[("MAX_AGENT_STEPS", "\"7\"\r"), ("DEFAULT_MODEL", "é"), ("FX_KB", "")]);
    assert_has!(clean.clone().unwrap(), "max_steps: 7");
    assert_eq!(load(format!("\u{feff}{file}").as_bytes(), &[]), clean);
    assert_eq!(
        load(&format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &[]),
        clean
    );
}

#[test]
fn a_variable_wins_over_the_file() {
    assert_has!(load(b"Max_Agent_Steps = 7\r\n", &[("MAX_AGENT_STEPS", "9")]).unwrap(), "max_steps: 9");
}

#[test]
fn a_bad_setting_is_named_and_no_secret_is() {
    let files = [
        ("max_agent_step = 3", "Did you mean max_agent_steps?"),
        ("max_agent_steps = 0", "max_agent_steps in the config file (MAX_AGENT_STEPS)"),
        ("[[keys]]\nname = 'a'\nkey = hunter2", "line 3"),
        ("[[keys]]\nname = 'a'\nkye = 'hunter2'", "keys[0].kye"),
        ("[[keys]]\nname = 'a'\nkey = 'hunter2'\npublic = true", "tokens_per_day"),
        ("[knowledge.a]\npath = 'absent'", "knowledge.a.path"),
        ("database_url = 'mysql://u:hunter2@h/d'", "FX_DATABASE_URL"),
        ("search_provider = 'ddg,exa'", "FX_SEARCH_EXA_KEY"),
        ("fetch_allow = ['wiki']", "FX_FETCH_ALLOW"),
    ];
    for (file, named) in files {
        let error = load(file.as_bytes(), &[]).unwrap_err();
        assert_has!(error, named);
        assert_lacks!(error, "hunter2");
    }
}

#[tokio::test]
async fn a_public_address_with_something_private_needs_a_key() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    let refused = Proxy::command(&mock, folder.path(), &[("FX_LISTEN", "0.0.0.0:0")]).output().await.unwrap();
    assert!(!refused.status.success());
    assert_has!(String::from_utf8_lossy(&refused.stderr), "private upstream", "PROXY_API_KEY", "FX_ALLOW_OPEN");
}
