//! Groups questions that ask the same in other words, by the words that they share.

use std::collections::{BTreeSet, HashMap};

use crate::util::text::{self, Language};

/// The share of the words of two questions, taken together, that must be in both.
const MIN_LIKENESS: f32 = 0.6;
const MAX_CHARS: usize = 300;
/// A word that so many groups have tells none of them apart, and looking through more would take quadratic time.
const MAX_GROUPS_OF_WORD: usize = 200;

/// The positions of each group's questions, the largest group first. A question joins the group whose first is most like it.
pub fn group(questions: &[&str]) -> Vec<Vec<usize>> {
    let sample: String =
        questions.iter().take(100).flat_map(|question| [text::clip(question, MAX_CHARS), "\n"]).collect();
    // One question is too short to tell its language.
    let language = Language::detect(&sample).or(Language::from_tag("en"));
    let (mut groups, mut sizes) = (Vec::<Vec<usize>>::new(), Vec::new());
    let (mut groups_with, mut exact) = (HashMap::<String, Vec<usize>>::new(), HashMap::new());
    for (at, question) in questions.iter().enumerate() {
        let (words, mut shared) = (words_of(question, language), HashMap::<usize, usize>::new());
        for group in words.iter().filter_map(|word| groups_with.get(word)).flatten() {
            *shared.entry(*group).or_default() += 1;
        }
        let likeness =
            |(group, count): (usize, usize)| (2.0 * count as f32 / (words.len() + sizes[group]) as f32, group);
        let alike = shared.into_iter().map(likeness).filter(|(likeness, _)| *likeness >= MIN_LIKENESS);
        let best = alike.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map(|(_, group)| group);
        match exact.get(&words).copied().or(best) {
            Some(group) => groups[group].push(at),
            None => {
                for word in &words {
                    let known = groups_with.entry(word.clone()).or_default();
                    known.extend((known.len() < MAX_GROUPS_OF_WORD).then_some(groups.len()));
                }
                sizes.push(words.len());
                exact.insert(words, groups.len());
                groups.push(vec![at]);
            }
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

fn words_of(question: &str, language: Option<Language>) -> BTreeSet<String> {
    let (question, mut words) = (text::clip(question, MAX_CHARS), BTreeSet::new());
    text::words(question, |word| {
        words.extend((!text::is_stop_word(word)).then(|| language.map_or(word.into(), |language| language.stem(word))));
    });
    if words.is_empty() { [question.to_lowercase()].into() } else { words }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rewordings_meet_and_other_subjects_do_not() {
        let questions = [
            "How do I export my data?",
            "How do I reset my password?",
            "password resetting",
            "Can I reset a forgotten password?",
            "How do I delete my data?",
            "如何重置密码",
            "如何重置密码？",
            "?",
        ];
        assert_eq!(super::group(&questions), [vec![1, 2, 3], vec![5, 6], vec![0], vec![4], vec![7]]);
    }
}
