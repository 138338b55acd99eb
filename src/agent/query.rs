//! What a conversation's last question should be searched by, when no model is asked to say.

use crate::transcript::{Content, Entry};
use crate::util::text;

/// What every search provider takes.
const MAX_CHARS: usize = 400;
/// How many questions back a follow-up can reach.
const MAX_EARLIER: usize = 3;
/// With more words of its own than this, a question stands alone whatever its pronouns are.
const MAX_FOLLOW_UP_WORDS: usize = 6;

const CONNECTIVES: &[&str] =
    &["and", "but", "or", "also", "then", "so", "same", "und", "aber", "et", "mais", "y", "pero", "e"];
const PRONOUNS: &[&str] =
    &["it", "its", "that", "this", "they", "them", "their", "these", "those", "one", "he", "she", "instead", "too"];
/// They ask for more, and do not say of what.
#[rustfmt::skip]
const VAGUE_WORDS: &[&str] = &[
    "again", "any", "continue", "default", "detail", "details", "else", "example", "examples", "explain", "give", "go",
    "more", "not", "please", "shorter", "show", "sure", "tell",
];
#[rustfmt::skip]
const GREETINGS: &[&str] = &[
    "hi", "hello", "hey", "greetings", "morning", "afternoon", "evening", "night", "bye", "goodbye", "cheers",
    "thanks", "thank", "thx", "ok", "okay", "great", "cool", "perfect", "you",
    "hallo", "moin", "guten", "morgen", "danke", "dank", "tschüss", "bonjour", "bonsoir", "salut", "merci", "hola", "gracias",
    "buenos", "ciao", "grazie", "olá", "obrigado", "obrigada", "привет", "спасибо", "你好", "您好", "谢谢", "こんにちは",
    "ありがとう", "ありがとうございます", "안녕하세요", "감사합니다",
];
#[rustfmt::skip]
const GREETING_FILLERS: &[&str] = &[
    "a", "again", "all", "are", "doing", "everyone", "for", "good", "help", "helps", "helped", "how", "it", "lot", "many",
    "much", "s", "see", "so", "that", "the", "there", "today", "very", "who", "your",
    "can", "do", "know", "to", "what", "tag", "vielen", "beaucoup", "muchas", "días",
];

/// Empty if the user has typed nothing.
pub fn of(entries: &[Entry]) -> String {
    let mut asked = entries.iter().rev().filter_map(|entry| match entry {
        Entry::User(content) => Some(question_in(content)),
        _ => None,
    });
    let mut query = asked.next().unwrap_or_default();
    let mut goes_back = !query.is_empty() && !is_greeting(&query) && is_follow_up(&query);
    for earlier in asked.take(MAX_EARLIER).filter(|earlier| !earlier.is_empty() && !is_greeting(earlier)) {
        let room = MAX_CHARS.saturating_sub(query.chars().count() + 1);
        if !goes_back || room == 0 {
            break;
        }
        goes_back = is_follow_up(&earlier);
        query = format!("{} {query}", text::clip(&earlier, room));
    }
    query
}

/// Whether the text is only a greeting, thanks or a goodbye.
pub fn is_greeting(text: &str) -> bool {
    let words = plain_words(text);
    let is_among = |list: &[&str], word: &String| list.contains(&word.as_str());
    words.iter().all(|word| is_among(GREETINGS, word) || is_among(GREETING_FILLERS, word))
        && (words.iter().any(|word| is_among(GREETINGS, word))
            || !text.contains(|c: char| c.is_ascii_graphic()) && words.is_empty())
}

/// Attached files are left out: they are no question, and not a search engine's to see.
fn question_in(content: &[Content]) -> String {
    let typed: Vec<_> = content.iter().filter_map(Content::typed_text).collect();
    let typed = typed.join("\n");
    if text::clip(&typed, MAX_CHARS).len() == typed.len() {
        return text::one_line(&typed, MAX_CHARS);
    }
    // A long message pastes something, and asks before or after it.
    let (head, tail) = (text::clip(&typed, MAX_CHARS), &typed[typed.ceil_char_boundary(typed.len() - MAX_CHARS / 2)..]);
    let last = text::sentences(tail).pop().map_or("", |sentence| &tail[sentence]);
    let is_question = last.ends_with(['?', '？']);
    text::one_line(
        &if is_question { format!("{last} {head}") } else { format!("{} {last}", text::clip(head, MAX_CHARS / 2 - 1)) },
        MAX_CHARS,
    )
}

fn is_follow_up(question: &str) -> bool {
    let words = plain_words(question);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let own_words = words.iter().filter(|word| !text::is_stop_word(word) && !VAGUE_WORDS.contains(word)).count();
    // In "is it possible to", "it" stands for nothing.
    let refers_back =
        words.iter().any(|word| PRONOUNS.contains(word)) && !words.windows(2).any(|pair| pair == ["it", "possible"]);
    match words[..] {
        [first, ..] if CONNECTIVES.contains(&first) => true,
        ["what" | "how", "about", ..] => true,
        // A script without spaces has few runs of letters, but long ones.
        [_] | [_, _] if question.ends_with(['?', '？']) => question.len() <= 30,
        _ => own_words == 0 || refers_back && own_words <= MAX_FOLLOW_UP_WORDS,
    }
}

fn plain_words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(questions: &[&str]) -> String {
        of(&questions.iter().copied().map(Entry::user).collect::<Vec<_>>())
    }

    #[test]
    fn a_follow_up_takes_the_questions_that_it_follows() {
        let first = "How do I rename a table?";
        for next in
            ["and for indexes?", "What about views?", "Can I undo it?", "Why?", "Und Indizes?", "Show me an example"]
        {
            assert_eq!(query(&["What is a cursor?", first, "Thanks!", next]), format!("{first} {next}"));
        }
        assert_eq!(query(&[first, "And views?", "And indexes?"]), format!("{first} And views? And indexes?"));
    }

    #[test]
    fn a_new_question_stands_alone() {
        for next in [
            "What is MVCC?",
            "Explain replication",
            "Is it possible to drop a column?",
            "Which port does the server use?",
            "Thanks",
        ] {
            assert_eq!(query(&["How do I rename a table?", next]), next);
        }
    }

    #[test]
    fn only_small_talk_is_a_greeting() {
        for text in ["Hi!", "hello there, how are you?", "Thanks a lot, that helps", "Guten Morgen", "你好！", "👋"]
        {
            assert!(is_greeting(text), "{text}");
        }
        for text in ["Hello world", "Hi, how do I log in?", "help for tag", "FOR", "->>", "What is WITH?"] {
            assert!(!is_greeting(text), "{text}");
        }
    }

    #[test]
    fn a_long_message_keeps_its_question_and_a_file_stays_out() {
        let long = query(&[&format!("{}\nWhy does it crash?", "log line\n".repeat(500))]);
        assert!(long.starts_with("Why does it crash? log line") && long.chars().count() <= MAX_CHARS, "{long}");
        let file = Content::Text(Content::file_text("pay.txt", "salaries"));
        assert_eq!(of(&[Entry::User(vec![file, Content::Text("Is this legal?".into())])]), "Is this legal?");
    }
}
