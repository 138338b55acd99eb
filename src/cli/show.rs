//! `fx-proxy show`: a stored run, as its model saw it.

use serde_json::Value;

use super::{Overrides, data};
use crate::access;
use crate::app::command::CommandResult;
use crate::store::StoredRun;
use crate::transcript::{Content, Entry};
use crate::util::console::say;

pub async fn run(id: &str, overrides: &Overrides) -> CommandResult {
    let store = data::open_existing(&overrides.load()?).await?;
    let unknown = || format!("there is no response '{id}'. It was not stored, has expired or was deleted");
    let StoredRun { owner, response, records, feedback } = store.stored_run(id.trim()).await?.ok_or_else(unknown)?;
    let mut report = section(id.trim(), &overview(&owner, &response));
    report += &section("Instructions", text(&response["instructions"]));
    report.extend(records.input.iter().flat_map(|record| &record.entries).map(|entry| describe(entry, &mut [].iter())));
    let mut tools = list(&response["fx"]["tools"]).iter();
    report.extend(records.output.iter().flat_map(|record| &record.entries).map(|entry| describe(entry, &mut tools)));
    report += &section("Error", text(&response["error"]["message"]));
    report.extend(list(&response["fx"]["citations"]).iter().map(verdict));
    report.extend(
        feedback.map(|given| section("Feedback", &format!("{}\n{}", given.rating, given.comment.unwrap_or_default()))),
    );
    Ok(say(&report)?)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The body is indented, so that no text can pose as a heading of ours.
fn section(heading: &str, body: &str) -> String {
    let lines = body.trim().lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n");
    if body.trim().is_empty() {
        String::new()
    } else {
        format!("{}\n{}\n", heading.replace('\n', " "), String::from_iter(lines))
    }
}

fn overview(owner: &str, response: &Value) -> String {
    let (fx, usage) = (&response["fx"], &response["usage"]);
    let [began, ended] = ["created_at", "completed_at"].map(|time| response[time].as_i64());
    let time = began.and_then(|began| jiff::Timestamp::from_second(began).ok()).map(|time| time.to_string());
    let took = began.zip(ended).map(|(began, ended)| format!(", for {} s", ended - began)).unwrap_or_default();
    let tokens = usage.is_object().then(|| {
        let cached = &usage["input_tokens_details"]["cached_tokens"];
        format!("{} in, of which {cached} cached, and {} out", usage["input_tokens"], usage["output_tokens"])
    });
    let facts = [
        ("Key", Some(access::key_name_of(owner).to_owned())),
        ("Model", Some(text(&response["model"]).into())),
        ("Strategy", Some(text(&fx["strategy"]).into())),
        ("Status", Some(format!("{} {}", text(&response["status"]), text(&fx["stop_reason"])))),
        ("Time", time.map(|time| time + &took)),
        ("Steps", fx["model_requests"].as_u64().map(|steps| steps.to_string())),
        ("Tokens", tokens),
        ("Cost", fx["cost"].as_f64().map(|cost| format!("${cost:.6}"))),
        ("Fallbacks", fx.get("fallbacks").map(Value::to_string)),
        ("Not shown", fx.get("truncation").map(Value::to_string)),
        (
            "Follows",
            response["previous_response_id"].as_str().or(response["conversation"]["id"].as_str()).map(Into::into),
        ),
    ];
    let line =
        |(name, fact): (&str, Option<String>)| Some(format!("{name:<10}{}\n", fact.filter(|fact| !fact.is_empty())?));
    facts.into_iter().filter_map(line).collect()
}

/// `tools` has the facts of each call of ours that is still to come.
fn describe(entry: &Entry, tools: &mut std::slice::Iter<Value>) -> String {
    match entry {
        Entry::Instruction(text) => section("Instructions", text),
        Entry::Compaction(compaction) => section("Summary of earlier turns", &compaction.render()),
        Entry::User(content) => {
            let pieces = content.iter().map(|piece| if let Content::Text(text) = piece { text } else { "(an image)" });
            section("Question", &Vec::from_iter(pieces).join("\n"))
        }
        Entry::Assistant(reply) => {
            let calls =
                reply.calls.iter().map(|call| section(&format!("The model called {}", call.name), &call.arguments));
            section("The model wrote", &reply.text) + &String::from_iter(calls)
        }
        Entry::ToolResult(result) => {
            let took = tools.next().map(|tool| format!(", after {} ms", tool["ms"])).unwrap_or_default();
            section(&format!("The model was shown{took}"), &result.render())
        }
    }
}

fn verdict(citation: &Value) -> String {
    let numbers = Vec::from_iter(list(&citation["unmatched_numbers"]).iter().map(text)).join(", ");
    let facts = [
        ("Claim", text(&citation["claim"])),
        ("Source", text(&citation["url"])),
        ("Quote", text(&citation["quote"])),
        ("Lacks", &numbers),
    ];
    let lines = facts.iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| format!("{name:<8}{fact}\n"));
    section(&format!("Citation: {}", citation["support"].as_str().unwrap_or("not checked")), &String::from_iter(lines))
}
