//! `fx-proxy usage`.

use super::{Overrides, data};
use crate::app::command::CommandResult;
use crate::insights::{self, UsageRow};
use crate::util::console::{note, say};
use crate::util::sheet;
use crate::wire::Paging;

const COLUMNS: [&str; 9] =
    ["day", "key", "model", "runs", "input_tokens", "cached_tokens", "output_tokens", "searches", "cost"];
/// The others are numbers.
const TEXT_COLUMNS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this key
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Only this model
    #[arg(long)]
    model: Option<String>,
    /// The first day, by UTC
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<String>,
    /// The last day
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<String>,
    /// Print CSV, with no total
    #[arg(long)]
    csv: bool,
}

pub async fn run(Arguments { key, model, since, until, csv }: Arguments, overrides: &Overrides) -> CommandResult {
    let store = data::open_existing(&overrides.load()?).await?;
    let filters = [("key", key), ("model", model), ("since", since), ("until", until)];
    let query = filters.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let rows =
        insights::usage(&store, &query, Paging { after: None, limit: usize::MAX, newest_first: false }).await?.data;
    if rows.is_empty() {
        note("No run matches.");
    }
    let mut lines = vec![COLUMNS.map(String::from)];
    lines.extend(rows.iter().map(|row| {
        let names = [Some(&row.day), row.key.as_ref(), row.model.as_ref()];
        cells(names.map(|name| name.map_or("", String::as_str)), std::slice::from_ref(row), csv)
    }));
    if csv {
        return Ok(say(&String::from_iter(lines.iter().map(|line| sheet::row(line.iter().map(String::as_str)))))?);
    }
    lines.push(cells(["total", " ", " "], &rows, csv));
    Ok(say(&table(&lines))?)
}

/// With the sums of these rows.
fn cells([day, key, model]: [&str; TEXT_COLUMNS], rows: &[UsageRow], is_exact: bool) -> [String; 9] {
    let sum = |count: fn(&UsageRow) -> i64| rows.iter().map(count).sum::<i64>().to_string();
    let cost = rows.iter().filter_map(|row| row.cost).reduce(|a, b| a + b);
    [
        day.into(),
        key.into(),
        model.into(),
        sum(|row| row.runs),
        sum(|row| row.input_tokens),
        sum(|row| row.cached_tokens),
        sum(|row| row.output_tokens),
        sum(|row| row.searches),
        cost.map(|cost| if is_exact { cost.to_string() } else { format!("${cost:.4}") }).unwrap_or_default(),
    ]
}

fn table(lines: &[[String; 9]]) -> String {
    let widths: [usize; 9] =
        std::array::from_fn(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0));
    let pad = |(at, cell): (usize, &String)| {
        let (cell, width) = (if cell.is_empty() { "-" } else { cell }, widths[at]);
        if at < TEXT_COLUMNS { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
    };
    lines.iter().map(|line| Vec::from_iter(line.iter().enumerate().map(pad)).join("  ") + "\n").collect()
}
