//! AEM's `query-index.json`.

use serde_json::Value;
use url::Url;

use super::remote::Remote;
use crate::knowledge::path;
use crate::util::{json, text};

const PAGE_ROWS: usize = 1000;
const MAX_BYTES: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub struct Row {
    pub path: String,
    pub title: String,
    pub noindex: bool,
}

/// All the rows; none if the site has no index.
pub async fn read_all(remote: &Remote, root: &Url, max_rows: usize) -> Result<Vec<Row>, String> {
    let (mut rows, mut offset) = (Vec::new(), 0);
    while offset < max_rows {
        let mut url = path::url(root, "/query-index.json");
        url.set_query(Some(&format!("offset={offset}&limit={PAGE_ROWS}")));
        let Some(download) = remote.get_file(url, MAX_BYTES).await? else { break };
        let (found, advance) = remote
            .workers
            .in_thread(move || parse(&download.bytes, offset))
            .await
            .map_err(|error| error.to_string())??;
        // A static file ignores the offset.
        if found.is_empty() || rows.first() == found.first() {
            break;
        }
        rows.extend(found);
        match advance {
            Some(advance) => offset += advance,
            None => break,
        }
    }
    Ok(rows)
}

/// The rows, and how far to advance if a sheet has more.
fn parse(bytes: &[u8], offset: usize) -> Result<(Vec<Row>, Option<usize>), String> {
    let json: Value = json::parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
        .map_err(|error| format!("query-index.json cannot be parsed ({error})"))?;
    let sheets: Vec<&Value> = match json.as_object() {
        Some(named) if !json["data"].is_array() => named.values().collect(),
        _ => vec![&json],
    };
    let data = |sheet: &Value| sheet["data"].as_array().map_or(0, Vec::len);
    let has_more = |sheet: &&&Value| {
        data(sheet) > 0 && sheet["total"].as_u64().is_some_and(|total| ((offset + data(sheet)) as u64) < total)
    };
    let advance = sheets.iter().filter(has_more).map(|sheet| data(sheet)).min();
    Ok((sheets.iter().filter_map(|sheet| sheet["data"].as_array()).flatten().filter_map(row).collect(), advance))
}

fn row(row: &Value) -> Option<Row> {
    // A blank cell is "" or "0".
    let cell = |name: &str| row[name].as_str().filter(|text| !matches!(*text, "" | "0"));
    Some(Row {
        path: path::of_link(cell("path")?)?,
        title: text::one_line(cell("title").unwrap_or_default(), 200),
        noindex: cell("robots").is_some_and(|rules| rules.to_lowercase().contains("noindex")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sheets_are_merged_and_paged_together() {
        let json = br#"{":names": ["data", "b"], "data": {"total": 9, "data": [{"path": "https://a.test/x", "title": "0", "robots": "NoIndex"}]},
            "b": {"total": 2, "data": [{"path": "/y", "title": "Y"}, {"chart": 1}]}}"#;
        let rows = vec![
            Row { path: "/x".into(), title: String::new(), noindex: true },
            Row { path: "/y".into(), title: "Y".into(), noindex: false },
        ];
        assert_eq!(parse(json, 0), Ok((rows, Some(1))));
    }
}
