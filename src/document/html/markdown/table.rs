//! Tables: as a grid if they hold data, and otherwise as blocks.

use super::{ENTRY_LEVEL, MarkdownWriter, id_of};
use crate::document::html::icons::Icons;
use crate::document::html::tree::Element;
use crate::document::{Section, table};
use crate::util::text;

impl MarkdownWriter<'_> {
    pub(super) fn table(&mut self, element: &Element, language: Option<&str>) {
        let Some(rows) = data_rows(element) else {
            return self.block(2, |writer| writer.table_as_blocks(element, language));
        };
        element.elements().filter(|child| child.is("caption")).for_each(|caption| self.element(caption, None));
        let (mut icons, start) = (Icons::default(), self.out.len());
        let mut cell = |cell: &Element| {
            let mut writer = MarkdownWriter {
                links: self.links,
                one_line: true,
                unstyled: cell.is("th"),
                ..MarkdownWriter::default()
            };
            writer.children(cell, None);
            self.anchors.extend(writer.anchors.into_iter().map(|(id, _)| (id, start)));
            let text = Some(writer.out).filter(|text| !text.is_empty()).or_else(|| icons.describe(cell));
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1);
            table::Cell { text: text.unwrap_or_default(), columns: span("colspan"), rows: span("rowspan") }
        };
        let is_cell = |child: &&Element| !child.is_inline();
        let markdown =
            table::pipe_table(rows.iter().map(|row| row.elements().filter(is_cell).map(&mut cell).collect()));
        self.anchors.extend(rows.iter().filter_map(|row| Some((id_of(row)?.to_owned(), start))));
        self.lines(markdown.lines());
    }

    /// Under a header, each row is an entry, and each of its cells is named by its column.
    fn table_as_blocks(&mut self, table: &Element, language: Option<&str>) {
        let rows = table.elements().filter(|part| !part.is("caption")).flat_map(Element::elements);
        let head = rows
            .filter(|row| row.is("tr"))
            .take(1)
            .find(|row| table.has_table_head() || row.elements().all(|cell| cell.is("th")));
        let Some(head) = head else { return self.children(table, language) };
        let names: Vec<_> = head.elements().map(|cell| text::one_line(&cell.text(), 60)).collect();
        for part in table.elements() {
            if !part.is("tbody") {
                self.element(part, language);
                continue;
            }
            for row in part.elements() {
                let anchor = row.descendants().take(8).find_map(id_of).map(str::to_owned);
                self.section = Some(Section { offset: 0, anchor, level: ENTRY_LEVEL });
                let has_columns = !std::ptr::eq(row, head) && names.len() > 1 && row.elements().count() == names.len();
                for (at, cell) in row.elements().enumerate() {
                    if let Some(name) = names
                        .get(at)
                        .filter(|name| has_columns && at > 0 && !name.is_empty() && !cell.children.is_empty())
                    {
                        self.block(2, |writer| writer.text(&format!("{name}:")));
                    }
                    self.element(cell, language);
                }
                self.section = None;
            }
        }
    }
}

/// The rows of a table that holds data. One that lays out a page has none.
fn data_rows(table: &Element) -> Option<Vec<&Element>> {
    let is_layout = |inner: &Element| {
        matches!(&*inner.name, "table" | "pre" | "blockquote" | "form") || inner.heading_level().is_some()
    };
    if table.attr("role") == Some("presentation") || table.descendants().skip(1).any(is_layout) {
        return None;
    }
    let rows: Vec<_> = table.descendants().filter(|inner| inner.is("tr")).collect();
    let has_long_cell = || rows.iter().flat_map(|row| row.elements()).any(|cell| cell.text().trim().len() > 1000);
    let has_columns = rows.iter().any(|row| row.elements().count() > 1);
    (has_columns && (table.find("th").is_some() || !has_long_cell())).then_some(rows)
}
