//! A mock embedder, and pages for it to find.

use sha2::{Digest, Sha256};

use super::*;

pub const HANDBOOK: [(&str, &str); 3] = [
    ("leave.md", "# Leave\n\nEvery employee has 28 days of paid holiday."),
    ("pay.md", "# Pay\n\nSalaries arrive on the last working day."),
    ("office/parking.md", "# Parking\n\nBicycles go in the cellar."),
];
/// The default base is the folder `docs`, and the upstream embeds it.
pub const WITH_EMBEDDER: [(&str, &str); 2] = [("FX_KB", "docs"), ("FX_EMBEDDING_MODEL", "synonyms")];
pub const EMBEDDINGS: &str = "/v1/embeddings";
const SYNONYMS: [[&str; 2]; 3] = [["holiday", "vacation"], ["salaries", "wages"], ["bicycles", "bike"]];

/// Texts that have words of one row of `SYNONYMS` mean the same. Any others have next to nothing in common.
pub fn embed(request: &Value) -> Page {
    embed_as("one model", request)
}

pub fn embed_as(model: &str, request: &Value) -> Page {
    let row = |(index, text): (usize, &Value)| {
        let text = text.as_str().unwrap().to_lowercase();
        let topic =
            SYNONYMS.iter().find(|words| words.iter().any(|word| text.contains(word))).map_or(&*text, |words| words[0]);
        let bytes = (0..24).flat_map(|part| Sha256::digest(format!("{model} {part} {topic}")));
        json!({"index": index, "embedding": Vec::from_iter(bytes.map(|byte| f32::from(byte) - 127.5))})
    };
    Page::json(json!({"data": Vec::from_iter(as_list(&request["input"]).iter().enumerate().map(row).rev())}))
}

impl MockServer {
    pub async fn with_embedder(embedder: fn(&Value) -> Page) -> Self {
        let mock = Self::start().await;
        mock.serve_with(EMBEDDINGS, embedder);
        mock
    }

    /// How many of the texts that it was asked to embed have this word.
    pub fn times_embedded(&self, word: &str) -> usize {
        let has_it = |text: &&Value| text.as_str().unwrap().contains(word);
        self.bodies_to(EMBEDDINGS).iter().flat_map(|request| as_list(&request["input"])).filter(has_it).count()
    }
}
