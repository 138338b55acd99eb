//! The two texts that a judge is given.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use crate::util::text;

/// With its claim, this fits the window of a small classifier.
const MAX_SENTENCES: usize = 5;
const MAX_BYTES: usize = 900;
const MAX_QUESTION_CHARS: usize = 300;

/// The best sentence, and then those that add most of the claim's other terms, in the order of the page.
/// A claim often joins facts that stand far apart.
pub fn of(Comparison { claim, page, found, best, passage, .. }: &Comparison, with_passage: bool) -> String {
    let (mut chosen, mut missing) = (BTreeSet::from([*best]), claim.own & !found[*best]);
    // A page with no title has its URL for one.
    for heading in
        page.with_headings(*best).skip(1).filter(|at| page.sentences[*at].text != page.sentences[*at].source.url)
    {
        if with_passage || found[heading] & missing != 0 {
            chosen.insert(heading);
            missing &= !found[heading];
        }
    }
    // With few terms to go by, the answer can be in any sentence of the passage.
    let neighbours = passage.clone().filter(|_| with_passage || found[*best] == 0);
    let bytes = |chosen: &BTreeSet<usize>| chosen.iter().map(|at| page.sentences[*at].text.len()).sum::<usize>();
    for _ in 1..MAX_SENTENCES {
        let room = MAX_BYTES.saturating_sub(bytes(&chosen));
        let gain = |at: &usize| claim.weight(found[*at] & missing);
        let holders = (0..found.len()).filter(|at| found[*at] & missing != 0 && page.sentences[*at].text.len() <= room);
        let nearer = |a: &usize, b: &usize| b.abs_diff(*best).cmp(&a.abs_diff(*best));
        let Some(next) = holders.max_by(|a, b| gain(a).total_cmp(&gain(b)).then_with(|| nearer(a, b))) else { break };
        chosen.insert(next);
        missing &= !found[next];
    }
    chosen.extend(neighbours);
    let sentences: Vec<_> = chosen.into_iter().map(|at| plain(page.sentences[at].text)).collect();
    sentences.join("\n")
}

/// A bare answer such as "4MB" is given with its `question`.
pub fn hypothesis(claim: &str, question: Option<&str>) -> String {
    match question {
        Some(question) => format!("{} {}", text::one_line(question, MAX_QUESTION_CHARS), plain(claim)),
        None => plain(claim),
    }
}

fn plain(markdown: &str) -> String {
    markdown.trim_start_matches(['#', '>', ' ']).trim().replace("**", "").replace('`', "")
}
