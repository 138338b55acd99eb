//! Reading a stream, and holding it to the rules that clients rely on.

use serde_json::Value;

use super::as_list;

/// The server-sent events of one streamed Response. Dropping it closes the connection.
pub struct EventStream {
    response: reqwest::Response,
    unread: Vec<u8>,
    /// Every event that has been read so far.
    pub seen: Vec<Value>,
}

impl EventStream {
    pub fn new(response: reqwest::Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream; charset=utf-8", "{}", response.status());
        Self { response, unread: Vec::new(), seen: Vec::new() }
    }

    async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                let frame = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if frame == "data: [DONE]\n\n" {
                    assert!(self.unread.is_empty() && self.response.chunk().await.unwrap().is_none());
                    return None;
                }
                let (name, data) = frame.split_once("\ndata: ").unwrap();
                let event: Value = serde_json::from_str(data).unwrap();
                assert_eq!(event["type"].as_str(), name.strip_prefix("event: "));
                self.seen.push(event.clone());
                return Some(event);
            }
            self.unread.extend(self.response.chunk().await.unwrap().expect("the stream ends with [DONE]"));
        }
    }

    /// Reads up to the next event of this type, and gives it.
    pub async fn until(&mut self, kind: &str) -> Value {
        loop {
            let event = self.next().await.unwrap_or_else(|| panic!("no {kind} in {:?}", self.seen));
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// Gives all the events, including those that were read before.
    pub async fn read_to_end(mut self) -> Vec<Value> {
        while self.next().await.is_some() {}
        self.seen
    }

    /// Reads to the end, checks the events with `check_stream`, and gives the Response.
    pub async fn final_response(self) -> Value {
        check_stream(&self.read_to_end().await)
    }
}

/// Asserts that the events are numbered in order, end in exactly one terminal event, and add up to the Response in it.
/// Gives that Response.
pub fn check_stream(events: &[Value]) -> Value {
    let is_terminal = |event: &Value| {
        ["response.completed", "response.incomplete", "response.failed"].iter().any(|kind| event["type"] == *kind)
    };
    assert_eq!(events[0]["type"], "response.created");
    assert_eq!(events.iter().position(is_terminal), Some(events.len() - 1));
    let (mut texts, mut notes, mut done) =
        (Vec::<String>::new(), Vec::<Vec<Value>>::new(), Vec::<Option<Value>>::new());
    for (number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], number);
        let Some(index) = event["output_index"].as_u64().map(|index| index as usize) else { continue };
        if event["type"] == "response.output_item.added" {
            assert_eq!(index, done.len());
            texts.push(String::new());
            notes.push(Vec::new());
            done.push(None);
        }
        assert_eq!(done[index], None, "{event} comes after its item was closed");
        match event["type"].as_str().unwrap() {
            "response.output_text.delta" => texts[index].push_str(event["delta"].as_str().unwrap()),
            "response.output_text.annotation.added" => notes[index].push(event["annotation"].clone()),
            "response.output_item.done" => done[index] = Some(event["item"].clone()),
            _ => {}
        }
    }
    let response = events.last().unwrap()["response"].clone();
    assert_eq!(done.into_iter().map(Option::unwrap).collect::<Vec<_>>(), as_list(&response["output"]));
    for (index, item) in as_list(&response["output"]).iter().enumerate().filter(|(_, item)| item["type"] == "message") {
        assert_eq!(
            (&item["content"][0]["text"], as_list(&item["content"][0]["annotations"])),
            (&texts[index].as_str().into(), &notes[index][..])
        );
    }
    response
}
