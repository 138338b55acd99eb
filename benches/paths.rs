//! The hot paths, each at a usual size and at ten times that: `cargo bench --features probes --bench paths`.

use divan::Bencher;
use divan::counter::{BytesCount, ItemsCount};
use fx_proxy::probes;

#[global_allocator]
static ALLOCATIONS: divan::AllocProfiler = divan::AllocProfiler::system();

const WORDS: [usize; 2] = [200, 2000];

fn main() {
    divan::main();
}

fn answer(words: usize) -> impl Iterator<Item = &'static str> {
    [" The", " ferry", " leaves", " at", " 06:42", " on", " most", " days", " [S1]", "."]
        .into_iter()
        .cycle()
        .take(words)
}

#[divan::bench(args = WORDS)]
fn decode_the_upstreams_chunks(bencher: Bencher, words: usize) {
    let stream = probes::stream_of(answer(words));
    bencher.counter(ItemsCount::new(words)).bench(|| probes::decode([&stream[..]]));
}

#[divan::bench(args = WORDS)]
fn link_and_check_citations(bencher: Bencher, words: usize) {
    bencher.counter(ItemsCount::new(words)).bench(|| probes::cite(answer(words)));
}

#[divan::bench(args = WORDS)]
fn write_events(bencher: Bencher, words: usize) {
    let request = br#"{"input": "When?", "stream": true}"#;
    bencher.counter(ItemsCount::new(words)).bench(|| probes::respond(request, answer(words)));
}

#[divan::bench(args = [10, 100])]
fn parse_a_request(bencher: Bencher, messages: usize) {
    let input = vec![serde_json::json!({"role": "user", "content": answer(100).collect::<String>()}); messages];
    let request = serde_json::json!({"input": input}).to_string();
    bencher.counter(ItemsCount::new(messages)).bench(|| probes::respond(request.as_bytes(), []));
}

#[divan::bench(args = [100, 1000], sample_count = 20)]
fn read_a_page(bencher: Bencher, sections: usize) {
    let section = format!("<h2>Times</h2><p>{} <a href=/more>More</a>", answer(100).collect::<String>());
    let html = format!("<nav><a href=/>Home</a></nav><main>{}</main>", section.repeat(sections));
    bencher.counter(BytesCount::of_str(&html)).bench(|| probes::read_html(&html));
}
