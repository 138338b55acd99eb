//! What a site repeats from page to page around each one's own text.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::document::{Document, visible_text};
use crate::util::ids::fingerprint;
use crate::util::text::Code;

/// How many different pages are compared, at least and at most.
const SAMPLE_PAGES: Range<usize> = 5..32;
const LEAST_PERCENT: usize = 60;
const MAX_BLOCKS: usize = 2000;
/// A shorter line, such as a date or a link to the next page, differs between pages and yet is not their text.
const LEAST_OWN_BYTES: usize = 40;

/// A paragraph, a heading, a list or a table.
pub struct Block {
    range: Range<usize>,
    /// `None` for code, which is never furniture.
    digest: Option<u64>,
    is_heading: bool,
    unlinked_bytes: usize,
}

pub fn blocks(page: &Document) -> Vec<Block> {
    let (mut code, mut offset) = (Code::default(), 0);
    let block = |markdown: &str| {
        let is_code = code.in_fence() || markdown.contains("```");
        code.read(markdown);
        // Relative links differ with the folder of their page.
        let (text, linked) = visible_text(markdown.trim());
        offset += markdown.len();
        Block {
            range: offset - markdown.len()..offset,
            digest: (!is_code).then(|| fingerprint(&text)),
            is_heading: text.starts_with('#'),
            unlinked_bytes: if linked * 2 > text.len() { 0 } else { text.len() - linked },
        }
    };
    page.markdown.split_inclusive("\n\n").map(block).collect()
}

/// The digest of each repeated block, with the one page that keeps it, so that it can still be found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Template(BTreeMap<u64, String>);

impl Template {
    /// Removes the repeated blocks before and after the page's own text. Among that, they are content.
    pub fn strip(&self, path: &str, page: &mut Document, blocks: &[Block]) {
        let is_repeated =
            |block: &Block| block.digest.and_then(|digest| self.0.get(&digest)).is_some_and(|keeper| keeper != path);
        let own_span = |least: usize| {
            let is_own = |block: &Block| {
                !is_repeated(block) && !block.is_heading && (block.unlinked_bytes >= least || block.digest.is_none())
            };
            Some(blocks.iter().position(is_own)?..=blocks.iter().rposition(is_own)?)
        };
        let Some(own) = own_span(LEAST_OWN_BYTES).or_else(|| own_span(0)) else { return };
        let mut stretches = Vec::new();
        let mut next_stays = false;
        for (at, block) in blocks.iter().enumerate().rev() {
            next_stays = own.contains(&at) || !is_repeated(block) || block.is_heading && next_stays;
            stretches.extend((!next_stays).then(|| block.range.clone()));
        }
        stretches.reverse();
        page.remove(&stretches);
    }

    pub fn retain_kept_by(&mut self, is_page: impl Fn(&str) -> bool) {
        self.0.retain(|_, keeper| is_page(keeper));
    }
}

/// The first pages of a crawl.
#[derive(Default)]
pub struct Sample {
    /// The versions of one page have the same title and first heading, and count once.
    pages: HashSet<(String, Option<u64>)>,
    /// How many pages have each block, and the first of them.
    counts: HashMap<u64, (usize, String)>,
}

impl Sample {
    pub fn is_full(&self) -> bool {
        self.pages.len() >= SAMPLE_PAGES.end
    }

    pub fn add(&mut self, path: &str, title: &str, blocks: &[Block]) {
        let heading = blocks.iter().find(|block| block.is_heading).and_then(|block| block.digest);
        if self.pages.insert((title.to_owned(), heading)) {
            for digest in blocks.iter().filter_map(|block| block.digest).collect::<HashSet<_>>() {
                self.counts.entry(digest).or_insert_with(|| (0, path.to_owned())).0 += 1;
            }
        }
    }

    /// `known`, with the blocks that most of these pages have.
    pub fn template(&self, known: &Template) -> Template {
        let pages = self.pages.len();
        let repeated = self
            .counts
            .iter()
            .filter(|(_, (count, _))| pages >= SAMPLE_PAGES.start && count * 100 >= pages * LEAST_PERCENT);
        let learnt = repeated.map(|(digest, (_, keeper))| (*digest, keeper.clone()));
        Template(learnt.take(MAX_BLOCKS.saturating_sub(known.0.len())).chain(known.0.clone()).collect())
    }
}
