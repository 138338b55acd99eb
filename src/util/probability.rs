//! Probabilities as log-odds, in which the evidence of several models can be added up.

/// Models give 0 and 1 too, which have no log-odds.
const LEAST: f32 = 1e-5;

pub fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(LEAST, 1.0 - LEAST);
    (probability / (1.0 - probability)).ln()
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
