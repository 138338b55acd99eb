//! Cites one message while it streams. Text never waits for a citation.

use super::blocks::{Block, Blocks, Kind, without_bullet};
use super::claims::Claims;
use super::rewriter::Rewriter;
use super::support::{Checker, Verdict};
use super::{Citable, Citation, Evidence, IsSeen, Origin};
use crate::util::text;

/// So that an endless reply costs no endless matching.
const MAX_UNMARKED_SENTENCES: usize = 1000;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// It follows the text that it spans. Citations come in the order of their spans.
    Citation(Citation),
}

pub struct Citer<'a> {
    rewriter: Rewriter<'a>,
    checker: Checker<'a>,
    blocks: Blocks,
    blocks_done: usize,
    sentences_left: usize,
    /// Those that were sent. A matched one was checked on the way.
    sent: Vec<(Citation, Option<Verdict>)>,
    written_sent: usize,
    /// A place in the message, in bytes and in characters.
    counted: (usize, usize),
}

impl<'a> Citer<'a> {
    /// With `is_seen`, the message loads no image from any other URL.
    pub fn new(citable: &'a Citable<'a>, is_seen: Option<IsSeen<'a>>, cites_unmarked: bool) -> Self {
        Self {
            rewriter: Rewriter::new(citable, is_seen),
            checker: Checker::new(&citable.sources, citable.question),
            blocks: Blocks::default(),
            blocks_done: 0,
            sentences_left: if cites_unmarked && !citable.is_empty() { MAX_UNMARKED_SENTENCES } else { 0 },
            sent: Vec::new(),
            written_sent: 0,
            counted: (0, 0),
        }
    }

    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Piece)) {
        let text = self.rewriter.push(text);
        let ends_line = text.contains('\n');
        if !text.is_empty() {
            emit(Piece::Text(text.to_owned()));
        }
        if ends_line && self.sentences_left > 0 {
            self.blocks.read(self.rewriter.message(), false);
        }
        if ends_line || self.written_sent < self.rewriter.citations().len() {
            self.send_citations(false, emit);
        }
    }

    /// Lets go of what was held, and gives the evidence for each citation.
    ///
    /// Only an answer has its last paragraph matched: a remark before a tool call claims nothing.
    pub fn finish(mut self, is_answer: bool, emit: &mut impl FnMut(Piece)) -> Vec<Evidence> {
        let text = self.rewriter.finish();
        if !text.is_empty() {
            emit(Piece::Text(text.to_owned()));
        }
        if self.sentences_left > 0 {
            self.blocks.read(self.rewriter.message(), is_answer);
        }
        self.send_citations(is_answer, emit);
        let (message, written) = (self.rewriter.message(), self.rewriter.citations());
        let claims = (!written.is_empty()).then(|| Claims::new(message, written));
        let mut claims = claims.iter().flat_map(Claims::iter);
        let check =
            |(Citation { url, title, file, span, bytes, number, origin }, verdict): (Citation, Option<Verdict>)| {
                let (claim, is_block) =
                    if verdict.is_some() { (&message[bytes], false) } else { claims.next().unwrap_or_default() };
                let verdict = verdict.unwrap_or_else(|| self.checker.check(claim, is_block, number));
                let headings = self.checker.headings_above(number, verdict.quote.as_deref());
                Evidence { url, title, headings, file, span, origin, claim: claim.into(), verdict, number, is_block }
            };
        self.sent.into_iter().map(check).collect()
    }

    fn send_citations(&mut self, at_end: bool, emit: &mut impl FnMut(Piece)) {
        let known = self.sent.len();
        while self.sentences_left > 0
            && let Some(block) = self.blocks.closed(self.rewriter.message(), at_end).get(self.blocks_done).cloned()
        {
            self.blocks_done += 1;
            self.add_written(block.range.end);
            let is_marked = self.sent.last().is_some_and(|(last, _)| last.bytes.end > block.range.start);
            if !is_marked && matches!(block.kind, Kind::Paragraph | Kind::Item) {
                self.add_matched(&block);
            }
        }
        self.add_written(usize::MAX);
        self.sent[known..].iter().for_each(|(citation, _)| emit(Piece::Citation(citation.clone())));
    }

    fn add_written(&mut self, until: usize) {
        for citation in
            self.rewriter.citations()[self.written_sent..].iter().take_while(|next| next.bytes.start <= until)
        {
            self.sent.push((citation.clone(), None));
            self.written_sent += 1;
        }
    }

    fn add_matched(&mut self, block: &Block) {
        let message = self.rewriter.message();
        let paragraph = &message[block.range.clone()];
        for sentence in text::sentences(paragraph).into_iter().take(self.sentences_left) {
            self.sentences_left -= 1;
            let (end, claim) = (block.range.start + sentence.end, without_bullet(&paragraph[sentence]));
            let Some((source, verdict)) = self.checker.find_source(claim) else { continue };
            self.counted = (end, self.counted.1 + message[self.counted.0..end].chars().count());
            let citation = Citation {
                url: source.url.clone(),
                title: source.title.clone(),
                file: source.file.clone(),
                span: self.counted.1 - claim.chars().count()..self.counted.1,
                bytes: end - claim.len()..end,
                number: source.number,
                origin: Origin::Matched,
            };
            self.sent.push((citation, Some(verdict)));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::transcript::Source;
    use crate::transcript::citations::support::Support;

    const FERRY: &str = "# Ferry\n\nThe ferry carries 1,200 cars. It leaves Oban at 06:42.\n\n```sh\nbook --berth 7\nbook --pay\n```\n\n| Deck | Seats |\n| --- | --- |\n| Upper | 80 |\n| Lower | 95 |";

    fn sources() -> [Source; 2] {
        let source =
            |number, url: &str, text: &str| Source { number, url: url.into(), text: text.into(), ..Source::default() };
        [
            source(1, "https://a.test/77", FERRY),
            source(2, "https://b.test/", "The Karrow Bridge was opened to traffic in 1987."),
        ]
    }

    /// The text that is sent, and the evidence.
    fn cite(answer: &str, size: usize) -> (String, Vec<Evidence>) {
        let (sources, mut sent, mut spans) = (sources(), String::new(), Vec::new());
        let mut emit = |piece| match piece {
            Piece::Text(more) => sent.push_str(&more),
            Piece::Citation(citation) => {
                assert!(citation.span.end <= sent.chars().count());
                spans.push(citation.span);
            }
        };
        let citable = Citable::new(sources.iter().collect(), "", &[]);
        let mut citer = Citer::new(&citable, None, true);
        for piece in answer.chars().collect::<Vec<_>>().chunks(size) {
            citer.push(&String::from_iter(piece), &mut emit);
        }
        let evidence = citer.finish(true, &mut emit);
        assert_eq!(spans, evidence.iter().map(|found| found.span.clone()).collect::<Vec<_>>());
        assert!(spans.is_sorted_by_key(|span| span.end));
        (sent, evidence)
    }

    fn claims(answer: &str) -> Vec<(String, Support)> {
        cite(answer, 1).1.into_iter().map(|found| (found.claim, found.verdict.support)).collect()
    }

    #[test]
    fn each_marker_belongs_to_its_own_sentence() {
        let found = claims("2. Ferries carry 1200 cars. [S1] Herons nest [S1].\n[S2] says it opened in 1987.");
        let expected = [
            ("Ferries carry 1200 cars.".into(), Support::Supported),
            ("Herons nest.".into(), Support::Unsupported),
            ("says it opened in 1987.".into(), Support::Supported),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_marker_after_a_code_block_or_a_table_belongs_to_it() {
        let (code, table) = (
            "```sh\nbook --berth 7\nbook --pay\n```",
            "| Deck | Seats |\n| --- | --- |\n| Upper | 80 |\n| Lower | 95 |",
        );
        for block in [code, table] {
            for marker in ["\n[S1]", "\n\nSource: [S1]"] {
                assert_eq!(claims(&format!("{block}{marker}")), [(block.into(), Support::Supported)]);
            }
        }
        assert_eq!(claims(&format!("{}\n[S1]", table.replace("95", "99")))[0].1, Support::Partial);
    }

    #[test]
    fn an_unmarked_sentence_is_cited_to_the_source_that_says_it() {
        let answer = "😀 Good news!\n\n- The bridge opened to traffic in 1987.\n- The ferry carries 900 cars.\n- It leaves Oban at 6:42 [S1]. The ferry carries cars.";
        let (text, evidence) = cite(answer, 1);
        let span = |found: &Evidence| text.chars().take(found.span.end).skip(found.span.start).collect::<String>();
        let found: Vec<_> = evidence.iter().map(|found| (found.origin, found.url.as_str(), span(found))).collect();
        let expected = [
            (Origin::Matched, "https://b.test/", "The bridge opened to traffic in 1987.".into()),
            (Origin::Marker, "https://a.test/77", "([a.test](https://a.test/77))".into()),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_paragraph_is_cited_as_soon_as_it_has_ended() {
        let (sources, mut pieces) = (sources(), Vec::new());
        let (citable, text) =
            (Citable::new(sources.iter().collect(), "", &[]), "The Karrow Bridge opened in 1987.\n\n");
        Citer::new(&citable, None, true).push(text, &mut |piece| pieces.push(piece));
        assert!(matches!(&pieces[..], [Piece::Text(sent), Piece::Citation(_)] if sent == text), "{pieces:?}");
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn any_split_gives_the_same_citations(
            text in r"(The ferry carries 1200 cars\.|\[S1\]|\(S2\)|\[a\]\(https://b\.test/\)|- |1\.|\||```|#|>| |\n|\n\n|😀){0,14}",
            size in 1..9usize,
        ) {
            prop_assert_eq!(cite(&text, size), cite(&text, 1000));
        }
    }
}
