//! The two kinds of model that can judge whether a passage supports a claim.

mod chat;
mod classifier;

pub use self::chat::ChatJudge;
pub use self::classifier::Classifier;
