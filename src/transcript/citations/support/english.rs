//! What the check knows of English. In other languages it has only names, numbers and shared words to go by.

use std::collections::HashSet;
use std::sync::LazyLock;

type Words = LazyLock<HashSet<&'static str>>;

fn set(words: &'static str) -> HashSet<&'static str> {
    words.split(' ').collect()
}

pub static NEGATIONS: Words = LazyLock::new(|| set("cannot neither never no none nor not without"));
/// They can stand for a negation, but are too unsure to count as one.
pub static NEAR_NEGATIONS: Words =
    LazyLock::new(|| set("avoid except exclud fail ignor imposs instead lack omit prevent rather skip unabl unless"));
/// A stem, and one that says the opposite. A claim must be on the same side as its source.
#[rustfmt::skip]
pub const OPPOSITES: &[(&str, &str)] = &[
    ("enabl", "disabl"), ("true", "fals"), ("maximum", "minimum"), ("increas", "decreas"), ("ascend", "descend"),
    ("largest", "smallest"), ("highest", "lowest"), ("faster", "slower"), ("uppercas", "lowercas"),
];
pub static FUNCTION_WORDS: Words = LazyLock::new(|| {
    set("according additionally after again all also although among another any because before \
being between both could during each either even further furthermore he her here him his however including just like \
many may might more moreover most much must often once one only other our out over own same she since some still than \
them therefore those though through thus too under until up us very well whether while whose within yes yet")
});
/// Stems that nearly any text has, so that finding them shows little.
pub static COMMON_STEMS: Words = LazyLock::new(|| {
    set("abl add allow alway answer around ask avail back base becam becom began begin best better \
big call came case certain chang come common consid current describ differ document due earli end exampl find first \
follow found general get give given go good got great group held help high import includ inform instead involv keep \
kind know known larg last late later lead led left let life littl locat long look made main make mean name need new \
next now number old order part peopl place point possibl present provid put realli receiv refer result right run said \
say see serv set sever show simpli small sourc specif start state take taken term thing think time took total tri turn \
type typic use usual valu various want way went work world")
});
pub const NUMBER_WORDS: &[&str] =
    &["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
/// The spellings of one unit are a row.
pub const UNITS: &[&str] = &[
    "% percent",
    "bit bits",
    "b byte bytes",
    "kb kib kilobyte kilobytes",
    "mb mib megabyte megabytes",
    "gb gib gigabyte gigabytes",
    "tb tib terabyte terabytes",
    "ms millisecond milliseconds",
    "s sec secs second seconds",
    "min mins minute minutes",
    "h hr hrs hour hours",
    "d day days",
    "week weeks",
    "month months",
    "year years",
    "mm millimeter millimeters millimetre millimetres",
    "cm centimeter centimeters centimetre centimetres",
    "km kilometer kilometers kilometre kilometres",
    "mi mile miles",
    "g gram grams",
    "kg kilogram kilograms",
    "thousand",
    "million",
    "billion bn",
];
