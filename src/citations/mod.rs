//! Source markers in a model's text become links, spans and quotes. No I/O.

mod evidence;
mod marker;
mod rewriter;
mod seen;

use std::ops::Range;

pub use evidence::{Evidence, evidence};
pub use marker::{defuse_markers, strip_markers};
pub use rewriter::{Piece, Rewriter};
pub use seen::SeenUrls;

#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    pub url: String,
    pub title: String,
    /// In Unicode code points of the message, end exclusive.
    pub span: Range<usize>,
    /// The same place in bytes.
    bytes: Range<usize>,
    /// The source's number.
    number: u32,
    /// The model wrote this link, so its label is part of the sentence.
    written_as_link: bool,
}
