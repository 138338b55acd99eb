//! One model's vector space: how it is told from another's, and what a cosine means in it.

use std::sync::Arc;

use super::vector::Vector;

/// Questions with their answers, each on a subject of its own. Stored spaces are known by the first answer.
pub const REFERENCES: [(&str, &str); 4] = [
    ("How long should dough rise?", "Leave the dough in a warm bowl for two hours."),
    ("Which moon of Saturn is the largest?", "Titan is bigger than any other satellite of the ringed planet."),
    (
        "When did the composer write her first symphony?",
        "She finished the score in 1896, and an orchestra played it that autumn.",
    ),
    ("Why do geese fly south?", "Many birds migrate before the lakes freeze, to find food."),
];
/// It goes with every request. Its vector shows at once if another model has taken the same name.
pub const LANDMARK: &str = REFERENCES[0].1;

#[derive(Debug)]
pub struct Space {
    pub id: i64,
    pub landmark: Vector,
    /// The cosine of texts that have nothing in common. It is near 0 for some models, and above 0.7 for others.
    pub baseline: f32,
}

pub struct QueryVector {
    pub space: Arc<Space>,
    pub vector: Vector,
}

impl Space {
    pub fn dimensions(&self) -> usize {
        self.landmark.dimensions()
    }

    /// A cosine on a scale that all models share: 0 for unrelated texts, and 1 for equal ones.
    pub fn closeness(&self, cosine: f32) -> f32 {
        ((cosine - self.baseline) / (1.0 - self.baseline)).clamp(0.0, 1.0)
    }
}

/// The mean cosine of each of the `REFERENCES`' questions with the others' answers.
pub fn baseline(references: &[(Vector, Vector)]) -> f32 {
    let mut cosines = Vec::new();
    for (at, (question, _)) in references.iter().enumerate() {
        let others = references.iter().enumerate().filter(|(other, _)| *other != at);
        cosines.extend(others.map(|(_, (_, answer))| question.cosine(answer)));
    }
    let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
    // A model that cannot tell them apart, as one for another script may not, gives no measure.
    if mean < 0.95 { mean.max(0.0) } else { 0.0 }
}
