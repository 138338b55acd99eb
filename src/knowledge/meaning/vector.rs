//! An embedding at one byte for each dimension. That is a quarter of the memory, and changes a cosine by about 0.001.

use simsimd::SpatialSimilarity;

const MAX_DIMENSIONS: usize = 8192;
/// One model's vectors for one text differ a little between calls and between machines, but never by this much.
const SAME_COSINE: f32 = 0.95;

#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub(super) values: Vec<i8>,
    /// What makes its length 1.
    pub(super) scale: f32,
}

impl Vector {
    /// `None` if the numbers point nowhere, or are too many.
    pub fn new(numbers: &[f32]) -> Option<Self> {
        let largest =
            numbers.iter().try_fold(0.0, |most, number| number.is_finite().then(|| number.abs().max(most)))?;
        Self::of(numbers.iter().map(|number| (number / largest * 127.0).round() as i8).collect())
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::of(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    fn of(values: Vec<i8>) -> Option<Self> {
        let square = i8::dot(&values, &values).filter(|square| *square > 0.0 && values.len() <= MAX_DIMENSIONS)?;
        Some(Self { values, scale: square.sqrt().recip() as f32 })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.values.iter().map(|value| value.cast_unsigned()).collect()
    }

    pub fn dimensions(&self) -> usize {
        self.values.len()
    }

    /// 0 for vectors of different lengths.
    pub fn cosine(&self, other: &Self) -> f32 {
        self.cosine_with(&other.values, other.scale)
    }

    pub(super) fn cosine_with(&self, values: &[i8], scale: f32) -> f32 {
        i8::dot(&self.values, values).unwrap_or(0.0) as f32 * self.scale * scale
    }

    /// Whether one model could have given both for one text.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.cosine(other) >= SAME_COSINE
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn numbers_that_point_nowhere_are_no_vector() {
        for numbers in [&[][..], &[0.0, 0.0], &[1.0, f32::NAN], &[1.0, f32::INFINITY], &[1.0; MAX_DIMENSIONS + 1]] {
            assert_eq!(Vector::new(numbers), None);
        }
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_stored_vector_keeps_its_cosines(pairs in prop::collection::vec((-1.0..1.0f32, -9.0..9.0f32), 30..400)) {
            let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let exact = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
            let stored = Vector::from_bytes(&Vector::new(&a).unwrap().to_bytes()).unwrap();
            prop_assert!((stored.cosine(&Vector::new(&b).unwrap()) - exact).abs() < 0.005);
        }
    }
}
