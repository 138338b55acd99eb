use super::Support::{Partial, Supported, Unsupported};
use super::*;

const MANUAL: &str = "# Harbour server

`berth_cache` (`integer`)

Sets the memory that is shared between berths. The default is 128 megabytes (`128MB`).

`crane_memory` (`integer`)

Sets the memory that one crane can use. The default value is four megabytes (`4MB`). Sites with heavy loads
often choose 64MB.

## Ferries

The winter ferry does not carry cars to Islay. The summer ferry serves hot meals. It leaves Oban at 06:42.

Compression is disabled by default. Logging is enabled by default.

| Code | Condition |
| --- | --- |
| 23503 | `missing_berth` |
| 23505 | `double_booking` |";

fn with_checker<T>(question: &str, check: impl FnOnce(&mut Checker) -> T) -> T {
    let source = Source { number: 1, text: MANUAL.into(), ..Source::default() };
    check(&mut Checker::new(&[&source], question))
}

fn judge(claim: &str) -> Verdict {
    with_checker("", |checker| checker.check(claim, false, 1))
}

#[track_caller]
fn check(cases: &[(&str, Support)]) {
    for (claim, expected) in cases {
        assert_eq!(judge(claim).support, *expected, "{claim}");
    }
}

#[test]
fn a_claim_is_judged_with_the_headings_above_its_passage() {
    let verdict = judge("In the harbour server, crane_memory defaults to 4 MB.");
    assert_eq!(verdict.support, Supported);
    assert_eq!(verdict.quote.unwrap(), "The default value is four megabytes (`4MB`).");
}

#[test]
fn a_number_counts_only_where_the_passage_says_it() {
    check(&[
        ("The default value of crane_memory is 128MB.", Unsupported),
        ("The default value of crane_memory is 64MB.", Unsupported),
        ("The default value of crane_memory is 4GB.", Partial),
        ("The summer ferry serves 300 hot meals.", Partial),
        ("The code of double_booking is 23505.", Supported),
        ("The code of double_booking is 23503.", Unsupported),
    ]);
    assert_eq!(judge("The default value of crane_memory is 128MB.").unmatched_numbers, ["128"]);
}

#[test]
fn a_name_must_be_the_passages_own() {
    check(&[("The default of crane_cache is 128MB.", Partial), ("Herons nest in tall trees.", Unsupported)]);
}

#[test]
fn a_negation_must_be_on_both_sides() {
    check(&[
        ("The winter ferry doesn't carry cars.", Supported),
        ("The winter ferry carries cars to Islay.", Unsupported),
        ("The summer ferry does not serve hot meals.", Unsupported),
    ]);
}

#[test]
fn a_word_and_its_opposite_are_told_apart() {
    check(&[
        ("Compression is enabled by default.", Unsupported),
        ("Compression is not disabled by default.", Unsupported),
        ("Compression is not enabled by default.", Supported),
    ]);
}

#[test]
fn a_name_that_the_page_lacks_is_not_supported() {
    check(&[("The summer ferry from Oban serves hot meals to Glasgow.", Partial)]);
}

#[test]
fn a_quote_is_a_whole_sentence_or_two() {
    assert_eq!(judge("Heavy loads call for 64MB.").quote.unwrap(), "Sites with heavy loads\noften choose 64MB.");
    let both = "The summer ferry serves hot meals. It leaves Oban at 06:42.";
    assert_eq!(judge("The summer ferry leaves Oban at 6:42 and serves meals.").quote.unwrap(), both);
}

#[test]
fn only_what_a_source_says_is_matched_to_it() {
    let is_matched = |question, sentence| with_checker(question, |checker| checker.find_source(sentence).is_some());
    let question = "What is the default of crane_memory?";
    for sentence in ["4MB.", "The default of crane_memory is 4MB."] {
        assert!(is_matched(question, sentence), "{sentence}");
    }
    for sentence in [
        "Yes.",
        "Here is how the summer ferry serves hot meals:",
        "The default of crane_memory is 128MB.",
        "I could not find the default value of crane_memory.",
        "Do you want the default value of crane_memory?",
    ] {
        assert!(!is_matched(question, sentence), "{sentence}");
    }
    assert!(!is_matched("How big is a heron's nest?", "4MB."));
}

fn weighed(claim: &str, entailment: f32, contradiction: f32) -> Verdict {
    let (_, grounds) = with_checker("", |checker| checker.case(claim, 1, false)).unwrap();
    grounds.weigh(Finding { entailment, contradiction })
}

#[test]
fn a_judge_decides_when_it_is_sure_and_is_weighed_with_the_words_when_it_is_not() {
    let (copied, loose) = ("The summer ferry serves hot meals.", "The summer ferry serves warm food.");
    for (claim, entailment, contradiction, expected) in [
        (copied, 0.001, 0.99, Unsupported),
        (copied, 0.005, 0.01, Supported),
        // A chat model's "unknown".
        (copied, 0.0, 0.0, Partial),
        (loose, 0.99, 0.0, Supported),
        (loose, 0.001, 0.01, Partial),
        (loose, 0.001, 0.92, Unsupported),
        ("Dinner is available on the ferry.", 0.99, 0.0, Supported),
        ("Dinner is available on the ferry.", 0.92, 0.0, Partial),
        ("Dinner is available on the ferry.", 0.3, 0.0, Unsupported),
    ] {
        assert_eq!(weighed(claim, entailment, contradiction).support, expected, "{claim} {entailment} {contradiction}");
    }
}

#[test]
fn no_judge_makes_up_for_a_number_or_an_identifier() {
    assert_eq!(weighed("The default value of crane_memory is 8MB.", 1.0, 0.0).support, Unsupported);
    assert_eq!(weighed("The memory that one crane can use is set by hoist_memory.", 1.0, 0.0).support, Partial);
}

#[test]
fn a_small_judge_gets_only_the_sentences_that_bear_on_the_claim() {
    let premise = |with_passage| {
        let claim = "crane_memory defaults to 4MB, and the summer ferry serves hot meals.";
        with_checker("", |checker| checker.case(claim, 1, with_passage)).unwrap().0.premise
    };
    let expected =
        "crane_memory (integer)\nThe default value is four megabytes (4MB).\nThe summer ferry serves hot meals.";
    assert_eq!(premise(false), expected);
    assert!(premise(true).starts_with("Harbour server\n") && premise(true).len() > 2 * expected.len());
}

#[test]
fn a_bare_answer_is_put_to_the_judge_with_its_question() {
    let (case, _) = with_checker("How large is crane_memory?", |checker| checker.case("**4MB**", 1, false)).unwrap();
    assert_eq!(case.hypothesis, "How large is crane_memory? 4MB");
}
