//! What the tests share: a mock of every outside service, the server under test, and a client for it.
//!
//! Most tests begin with `start(script)`, where the script lists the model's replies in order:
//!
//! ```text
//! let (mock, proxy) = start([search("tides"), say("At six [S1].")]).await;
//! let response = proxy.ask(json!({"input": "When is high water?"})).await;
//! ```

mod client;
mod clock;
mod embedder;
mod knowledge_base;
mod mock_server;
mod model;
mod proxy;
mod redact;
mod socket;
mod stream;
mod uploads;

use std::panic::Location;
use std::time::{Duration, Instant};

pub use client::{Client, HttpReply, KEY};
pub use clock::{skip_seconds, start_in_process};
pub use embedder::*;
pub use knowledge_base::{folder_with, serve_folder};
pub use mock_server::{MockServer, Page};
pub use model::*;
pub use proxy::{Proxy, run_command};
pub use redact::redact;
pub use serde_json::{Value, json};
pub use stream::{EventStream, check_stream};
pub use uploads::{LEAVE, PAY, form};

/// Starts a mock whose model follows `script`, and the real binary, set to use it for every service.
pub async fn start(script: impl Into<Vec<Step>>) -> (MockServer, Proxy) {
    start_with(script, &[]).await
}

/// Like `start`, with more environment variables for the server.
pub async fn start_with(script: impl Into<Vec<Step>>, settings: &[(&str, &str)]) -> (MockServer, Proxy) {
    let mock = MockServer::start().await;
    mock.script(script);
    let proxy = Proxy::start(&mock, settings).await;
    (mock, proxy)
}

/// Polls until `condition` holds. The deadline is only there to turn a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let caller = Location::caller();
    async move {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !condition().await {
            assert!(Instant::now() < deadline, "the condition at {caller} never held");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// The items of one type in the `output` of a Response.
pub fn output_items<'r>(response: &'r Value, kind: &str) -> Vec<&'r Value> {
    response["output"].as_array().unwrap().iter().filter(|item| item["type"] == kind).collect()
}

/// The value at a JSON pointer in each element of a list, or null where there is none.
pub fn pluck<'v>(list: impl IntoIterator<Item = &'v Value>, pointer: &str) -> Vec<Value> {
    list.into_iter().map(|value| value.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// The elements of a JSON array.
pub fn as_list(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

/// A page whose text sits among navigation and a footer.
pub fn article(title: &str, body: &str) -> String {
    format!(
        "<!doctype html><title>{title}</title><nav><a href=/n>Navigation</a></nav><main><h1>{title}</h1>{body}</main><footer>Small print</footer>"
    )
}

/// A one-page PDF with enough text not to be taken for a scan.
pub fn pdf(line: &str) -> Vec<u8> {
    pdf_with_pages(&[line])
}

/// The same with a page for each line.
pub fn pdf_with_pages(lines: &[&str]) -> Vec<u8> {
    let kids: String = (0..lines.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}>>", lines.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".to_owned(),
    ];
    for line in lines {
        let shown: String = (0..9).map(|n| format!("({line}, says line {n} of this page.) Tj 0 -16 Td ")).collect();
        let (content, next) = (format!("BT /F1 12 Tf 72 700 Td {shown}ET"), objects.len() + 2);
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {next} 0 R/Resources<</Font<</F1 3 0 R>>>>>>"
        ));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (at, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", at + 1);
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

/// Asserts that the first argument, as text, contains each of the others.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&*$part), "{:?} is not in: {text}", $part);)+
    }};
}

/// Asserts that the first argument, as text, contains none of the others.
#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(!text.contains(&*$part), "{:?} is in: {text}", $part);)+
    }};
}
