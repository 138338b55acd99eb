//! Grid tables, which AEM uses for its blocks.
//!
//! Cell edges line up in UTF-16 code units. A cell may span rows and columns, and may hold text
//! with bars in it, so a cell is a rectangle whose whole border is drawn.

pub struct Cell {
    /// The line of its top edge, which the cells of a row share.
    pub top: usize,
    pub columns: usize,
    pub rows: usize,
    pub text: String,
}

pub fn is_rule(line: &str) -> bool {
    let line = line.trim_end();
    line.len() > 2
        && line.starts_with('+')
        && line.ends_with('+')
        && line.contains(['-', '='])
        && line.chars().all(is_rule_mark)
}

fn is_rule_mark(c: char) -> bool {
    matches!(c, '+' | '-' | '=' | ':' | '>' | '<' | '^' | 'v' | 'x')
}

/// The cells in reading order, if the lines are a well-formed table.
pub fn cells(lines: &[&str]) -> Option<Vec<Cell>> {
    let grid = Grid(lines.iter().map(|line| line.trim_end().encode_utf16().collect()).collect());
    let width = grid.0.first()?.len();
    if grid.0.iter().any(|line| line.len() != width) {
        return None;
    }
    // For each column, the line of the lowest edge found so far.
    let mut filled = vec![0; width.checked_sub(1)?];
    let mut boxes = Vec::new();
    for top in 0..lines.len() - 1 {
        let mut left = 0;
        while left < filled.len() {
            if filled[left] != top {
                left += 1;
                continue;
            }
            let (right, bottom) = grid.far_corner(top, left)?;
            if filled[left..right].iter().any(|edge| *edge != top) {
                return None;
            }
            filled[left..right].fill(bottom);
            boxes.push((top, left, right, bottom));
            left = right;
        }
    }
    let edges = |side: fn(&(usize, usize, usize, usize)) -> usize| {
        boxes.iter().map(side).collect::<std::collections::BTreeSet<_>>()
    };
    let (tops, lefts) = (edges(|corners| corners.0), edges(|corners| corners.1));
    let cell = |&(top, left, right, bottom): &(usize, usize, usize, usize)| Cell {
        top,
        columns: lefts.range(left..right).count(),
        rows: tops.range(top..bottom).count(),
        text: grid.text(top, left, right, bottom),
    };
    Some(boxes.iter().map(cell).collect())
}

struct Grid(Vec<Vec<u16>>);

impl Grid {
    fn at(&self, line: usize, column: usize) -> char {
        let unit = self.0.get(line).and_then(|line| line.get(column));
        unit.and_then(|unit| char::from_u32((*unit).into())).unwrap_or(' ')
    }

    fn is_wall(&self, line: usize, column: usize) -> bool {
        matches!(self.at(line, column), '|' | '+') && (column == 0 || self.at(line, column - 1) != '\\')
    }

    fn far_corner(&self, top: usize, left: usize) -> Option<(usize, usize)> {
        // The cell ends at the first rule that leaves its left wall.
        let leaves_wall = |line: &usize| self.at(*line, left) == '+' && is_rule_mark(self.at(*line, left + 1));
        let bottom = (top + 1..self.0.len()).find(leaves_wall)?;
        let meets_rule = |column: usize| self.at(top, column) == '+' || self.at(bottom, column) == '+';
        let is_right_wall =
            |column: &usize| meets_rule(*column) && (top + 1..bottom).all(|line| self.is_wall(line, *column));
        let right = (left + 1..self.0.first()?.len()).find(is_right_wall)?;
        let is_closed = (left..right).all(|column| is_rule_mark(self.at(bottom, column)))
            && (top + 1..bottom).all(|line| self.is_wall(line, left));
        is_closed.then_some((right, bottom))
    }

    fn text(&self, top: usize, left: usize, right: usize, bottom: usize) -> String {
        let line = |line: &Vec<u16>| {
            let text = String::from_utf16_lossy(&line[left + 1..right]);
            text.strip_prefix(' ').unwrap_or(&text).trim_end().to_owned()
        };
        self.0[top + 1..bottom].iter().map(line).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
    }
}
