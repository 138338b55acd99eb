//! A model's text gets its citations: links for its markers, sources for what it left unmarked, and a verdict
//! on each. A `judge` can weigh in on the verdicts. No I/O.

mod blocks;
mod citable;
mod citer;
mod claims;
mod images;
mod judge;
mod marker;
mod removal;
mod rewriter;
mod seen;
mod support;

use std::ops::Range;
use std::sync::Arc;

pub use citable::Citable;
pub use citer::{Citer, Piece};
pub use images::IsSeen;
pub use judge::{Case, Findings, Hearing, Judge, check_judge};
pub use removal::{defuse_headings, defuse_markers, strip_markers};
pub use seen::SeenUrls;
pub use support::{Finding, Support, Verdict};

use super::UploadedFile;

#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    pub url: String,
    pub title: String,
    pub file: Option<Arc<UploadedFile>>,
    /// In Unicode code points of the message, end exclusive.
    pub span: Range<usize>,
    /// The same place in bytes.
    bytes: Range<usize>,
    /// The source's number.
    number: u32,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The model wrote a marker, and the span is the link that we put in its place. An uploaded file gets no link.
    Marker,
    /// The model wrote this link, so its label is part of the sentence.
    Link,
    /// The model cited nothing, and the span is a sentence that the source says.
    Matched,
}

/// What a citation claims, and how far its source backs that.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub url: String,
    pub title: String,
    /// The headings above the quote, outermost first.
    pub headings: Vec<String>,
    pub file: Option<Arc<UploadedFile>>,
    pub span: Range<usize>,
    pub origin: Origin,
    pub claim: String,
    pub verdict: Verdict,
    /// The source's number.
    number: u32,
    /// The claim is a table or code.
    is_block: bool,
}

impl Evidence {
    /// Whether both cite one source for one claim, and so have one verdict.
    pub fn is_same_claim(&self, other: &Self) -> bool {
        (self.number, &self.claim) == (other.number, &other.claim)
    }

    /// Takes over the verdict that the judge has led to, if it is among these.
    pub fn revise(&mut self, judged: &[Self]) {
        if let Some(revised) = judged.iter().find(|other| other.is_same_claim(self)) {
            self.verdict = revised.verdict.clone();
        }
    }
}
