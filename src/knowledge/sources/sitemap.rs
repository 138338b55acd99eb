//! Sitemaps, and the indexes that list them.

use std::collections::HashSet;
use std::io::Read;

use futures_util::StreamExt;
use quick_xml::events::Event;
use url::Url;

use super::remote::Remote;
use crate::document::Raw;

/// The first three are the protocol's own limits.
const MAX_BYTES: usize = 52_428_800;
const MAX_ENTRIES: usize = 50_000;
const MAX_ADDRESS_BYTES: usize = 2048;
const MAX_FILES: usize = 1000;
const MAX_DEPTH: usize = 5;
const FILES_AT_ONCE: usize = 4;

#[derive(Debug, Default, PartialEq)]
pub struct File {
    pub pages: Vec<String>,
    pub children: Vec<String>,
    damaged: bool,
}

#[derive(Default)]
pub struct Found {
    pub pages: Vec<String>,
    /// Why some of it could not be read.
    pub fault: Option<String>,
}

/// Reads `roots` and all below them. `locate` says where a child is to be had, if it is ours.
pub async fn read_all(
    remote: &Remote,
    roots: Vec<Url>,
    locate: impl Fn(&str) -> Option<Url>,
    keep: impl Fn(&str) -> bool,
    max_pages: usize,
) -> Found {
    let (mut found, mut asked, mut level) = (Found::default(), HashSet::new(), roots);
    for _ in 0..MAX_DEPTH {
        level.retain(|url| asked.len() < MAX_FILES && asked.insert(url.clone()));
        let mut files = futures_util::stream::iter(std::mem::take(&mut level))
            .map(|url| read_one(remote, url))
            .buffered(FILES_AT_ONCE);
        while let Some(file) = files.next().await {
            let file = file.unwrap_or_else(|fault| {
                found.fault = Some(fault);
                File::default()
            });
            if file.damaged {
                found.fault = Some("a sitemap is damaged or too large".into());
            }
            found.pages.extend(file.pages.into_iter().filter(|page| keep(page)));
            level.extend(file.children.iter().filter_map(|child| locate(child)).take(MAX_FILES - level.len()));
            if found.pages.len() > max_pages {
                return found;
            }
        }
    }
    found
}

async fn read_one(remote: &Remote, url: Url) -> Result<File, String> {
    let Some(download) = remote.get_file(url, MAX_BYTES).await? else { return Ok(File::default()) };
    remote.workers.in_thread(move || parse(download.bytes)).await.map_err(|error| error.to_string())
}

pub fn parse(mut bytes: Vec<u8>) -> File {
    if bytes.starts_with(b"\x1f\x8b") {
        let mut inflated = Vec::new();
        // What came before a fault is used, and the XML's missing end marks it as damaged.
        let _ = flate2::read::MultiGzDecoder::new(bytes.as_slice()).take(MAX_BYTES as u64).read_to_end(&mut inflated);
        bytes = inflated;
    }
    let raw = Raw { bytes, ..Raw::default() };
    let Ok(text) = raw.text() else { return File { damaged: true, ..File::default() } };
    let mut file = if text.trim_start().starts_with('<') {
        parse_xml(&text)
    } else {
        let pages = text.lines().map(str::trim).filter(|line| line.starts_with("http")).take(MAX_ENTRIES);
        File { pages: pages.map(str::to_owned).collect(), ..File::default() }
    };
    for addresses in [&mut file.pages, &mut file.children] {
        addresses.retain(|address| address.len() <= MAX_ADDRESS_BYTES);
    }
    file
}

fn parse_xml(text: &str) -> File {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    let (mut file, mut open, mut value) = (File::default(), Vec::<String>::new(), String::new());
    while file.pages.len() + file.children.len() <= MAX_ENTRIES && open.len() < 16 {
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                open.push(tag.local_name().as_ref().to_ascii_lowercase());
                value.clear();
            }
            Ok(Event::Text(text)) => value.push_str(&text),
            Ok(Event::CData(text)) => value.push_str(&text),
            Ok(Event::GeneralRef(entity)) => match entity.resolve_char_ref() {
                Ok(Some(c)) => value.push(c),
                _ => value.push_str(quick_xml::escape::resolve_predefined_entity(&entity).unwrap_or_default()),
            },
            Ok(Event::End(_)) => {
                // `image:loc` lies deeper, and is no page.
                match (open.pop().as_deref(), open.last().map(String::as_str)) {
                    (Some("loc"), Some("url")) | (Some("link"), Some("item")) => {
                        file.pages.push(value.trim().to_owned())
                    }
                    (Some("loc"), Some("sitemap")) => file.children.push(value.trim().to_owned()),
                    _ => {}
                }
            }
            Ok(Event::Eof) => return File { damaged: !open.is_empty(), ..file },
            Err(_) => break,
            Ok(_) => {}
        }
    }
    File { damaged: true, ..file }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const XML: &str = "\u{feff}<?xml version='1.0'?><s:urlset xmlns:s='x'><s:url><s:loc>\n https://a.test/?a&amp;b&#61;é </s:loc>\
        <image:image><image:loc>https://a.test/i.png</image:loc></image:image></s:url><url><loc><![CDATA[https://a.test/c]]></loc></url></s:urlset>";

    #[test]
    fn only_page_addresses_are_taken() {
        let pages = vec!["https://a.test/?a&b=é".to_owned(), "https://a.test/c".to_owned()];
        assert_eq!(parse(XML.into()), File { pages, ..File::default() });
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_long_address_is_dropped_and_costs_no_other(length in 2000..2100usize, is_xml: bool) {
            let entry = |address: &str| if is_xml { format!("<url><loc>{address}</loc></url>") } else { format!("{address}\n") };
            let long = format!("http{}", "a".repeat(length));
            let pages = parse([entry(&long), entry("https://a.test/")].concat().into()).pages;
            prop_assert_eq!(pages.len(), 1 + usize::from(long.len() <= MAX_ADDRESS_BYTES));
        }

        #[test]
        fn a_torn_file_is_damaged_and_invents_nothing(length in 50..XML.len()) {
            let torn = parse(XML.as_bytes()[..length].into());
            prop_assert!(torn.damaged && parse(XML.into()).pages.starts_with(&torn.pages));
        }
    }
}
