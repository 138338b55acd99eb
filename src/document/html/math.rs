//! Formulas as a line of text that keeps their meaning.

use super::tree::Element;

/// The TeX that it was made from, or else its MathML written out.
pub fn formula(math: &Element) -> String {
    let is_tex =
        |inner: &&Element| inner.is("annotation") && inner.attr("encoding").is_some_and(|kind| kind.contains("tex"));
    let tex = math.attr("alttext").map(str::to_owned).or_else(|| math.descendants().find(is_tex).map(Element::text));
    tex.unwrap_or_else(|| linear(math))
}

fn linear(element: &Element) -> String {
    let parts: Vec<_> = element.elements().filter(|part| !part.name.starts_with("annotation")).map(linear).collect();
    match (&*element.name, &parts[..]) {
        ("mo", []) => match element.text().trim() {
            sign @ ("(" | ")" | "[" | "]" | "," | "!") => sign.to_owned(),
            sign => format!(" {sign} "),
        },
        (_, []) => element.text().trim().to_owned(),
        ("msup" | "mover", [base, above]) => format!("{}^{}", grouped(base), grouped(above)),
        ("msub" | "munder", [base, below]) => format!("{}_{}", grouped(base), grouped(below)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{}_{}^{} ", grouped(base), grouped(below), grouped(above))
        }
        ("mfrac", [above, below])
            if element.attr("linethickness").is_some_and(|line| line.starts_with('0') && !line.contains('.')) =>
        {
            format!("{} choose {}", grouped(above), grouped(below))
        }
        ("mfrac", [above, below]) => format!("({}/{})", grouped(above), grouped(below)),
        ("mroot", [base, degree]) => format!("{}^(1/{})", grouped(base), grouped(degree)),
        ("msqrt", _) => format!("√({})", parts.concat().trim()),
        ("mtable", _) => format!("[{}]", parts.join("; ")),
        ("mtr" | "mfenced", _) => format!("({})", parts.join(", ")),
        _ => parts.concat(),
    }
}

/// In parentheses, unless it is one number or one sign.
pub fn grouped(term: &str) -> String {
    let term = term.trim();
    let is_number = term.trim_start_matches(['-', '−']).chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_number || term.chars().count() == 1 { term.to_owned() } else { format!("({term})") }
}
