//! Reports as plain text: aligned tables, wrapped paragraphs, and numbers for people.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

use crate::prices::Units;
use crate::quantity::PERIODS;

pub(crate) const WIDTH_COLUMNS: u16 = 100;
/// A smaller saving rounds to no cent, and is not worth a mention.
pub const DOLLARS_MIN: f64 = 0.005;
pub(crate) const NO_TRAFFIC: &str =
    "No requests have been metered. Run your application or tests against the server first.";

/// A table whose first columns are words, which wrap to fit, and whose others are figures.
pub struct TextTable {
    table: Table,
    word_columns: usize,
}

impl TextTable {
    pub fn new(words: &[&str], figures: &[&str]) -> Self {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(WIDTH_COLUMNS)
            .set_header(words.iter().chain(figures).map(|heading| printable(heading)));
        Self { table, word_columns: words.len() }
    }

    /// Leaves room for the lines to be indented further.
    pub fn within(mut self, indent: usize) -> Self {
        self.table.set_width(WIDTH_COLUMNS - indent as u16);
        self
    }

    pub fn row<S: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = S>) {
        self.table.add_row(cells.into_iter().map(|cell| printable(cell.as_ref())));
    }

    /// The lines, indented by two spaces, without a final newline.
    pub fn render(mut self) -> String {
        for (position, column) in self.table.column_iter_mut().enumerate() {
            column.set_padding((2, 0));
            if position >= self.word_columns {
                column.set_constraint(ColumnConstraint::ContentWidth);
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.table.trim_fmt()
    }
}

/// Wraps `text` after `lead`, and indents the later lines to match.
pub fn paragraph(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.chars().count());
    let options = textwrap::Options::new(WIDTH_COLUMNS.into())
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(lead)
        .subsequent_indent(&indent);
    textwrap::fill(&printable(text), options)
}

/// Wraps a cell that belongs under a heading. Doing it here keeps the indent on every line.
pub(crate) fn indented(text: &str, columns: usize) -> String {
    let options =
        textwrap::Options::new(columns).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent("  ").subsequent_indent("    "))
}

/// `base`, or if that is taken, the first free one with `joint` and a number from 2 after it.
pub(crate) fn unused_name(base: &str, joint: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{base}{joint}{number}"));
    [base.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// Names come from users, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// `$1,234.50`. An amount that would round to nothing keeps two significant digits.
pub fn dollars(amount: f64) -> String {
    let sign = if amount < 0.0 { "-" } else { "" };
    format!("{sign}${}", fixed(amount.abs(), decimals_to_show(amount.abs(), 2)))
}

/// `1,234`, `76.5` or `0.0042`.
pub fn number(amount: f64) -> String {
    let text = fixed(amount, decimals_to_show(amount, if amount < 1000.0 { 2 } else { 1 }));
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// An average of things, without the digits that nobody needs: `2.5` or `103`.
pub(crate) fn rounded(amount: f64) -> f64 {
    if amount < 10.0 { (amount * 10.0).round() / 10.0 } else { amount.round() }
}

/// `2.5%` or `80%`.
pub fn percent(share: f64) -> String {
    format!("{}%", number(rounded(share * 100.0)))
}

/// `0.5 read`, `2 write`, or both.
pub(crate) fn units(units: Units) -> String {
    let kinds = [(units.read, "read"), (units.write, "write")];
    let used = kinds.iter().filter(|(amount, _)| *amount > 0.0);
    Vec::from_iter(used.map(|(amount, kind)| format!("{} {kind}", number(*amount)))).join("\n")
}

/// `310 B` or `39.1 KB`.
pub fn bytes(amount: f64) -> String {
    let mut scaled = (amount.round(), "B");
    for unit in ["KB", "MB", "GB", "TB", "PB"] {
        if scaled.0 >= 1024.0 {
            scaled = (scaled.0 / 1024.0, unit);
        }
    }
    format!("{} {}", number((scaled.0 * 10.0).round() / 10.0), scaled.1)
}

/// Calls in the shortest period that has one: `100/s` or `2/day`.
pub fn rate(per_second: f64) -> String {
    let [shortest, .., longest] = PERIODS;
    let fitting = PERIODS.into_iter().find(|(_, seconds)| per_second * seconds > 0.999);
    let (names, seconds) = fitting.unwrap_or(if per_second == 0.0 { shortest } else { longest });
    format!("{}/{}", number(per_second * seconds), names[0])
}

/// `1 item` or `2,000 items`.
pub fn counted(amount: f64, noun: &str) -> String {
    let amount = number(amount);
    format!("{amount} {noun}{}", if amount == "1" { "" } else { "s" })
}

fn decimals_to_show(amount: f64, usual: usize) -> usize {
    const DECIMALS_MAX: usize = 8;
    if amount > 0.0 && amount < 0.01 {
        (1 + (-amount.log10()).ceil() as usize).min(DECIMALS_MAX)
    } else {
        usual
    }
}

fn fixed(amount: f64, decimals: usize) -> String {
    // Adding zero turns the negative zero of an empty sum into a plain one.
    let mut text = format!("{:.decimals$}", amount + 0.0);
    let whole = text.find('.').unwrap_or(text.len());
    for at in (1 + usize::from(amount < 0.0)..whole).rev().filter(|at| (whole - at) % 3 == 0) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_grouped_and_small_ones_keep_their_digits() {
        let amounts = [0.0, 0.000_062_5, 0.5, 999.999, -1_234_567.891];
        assert_eq!(
            amounts.map(dollars),
            ["$0.00", "$0.000063", "$0.50", "$1,000.00", "-$1,234,567.89"]
        );
        assert_eq!([-0.0, 0.0042, 76.5, 13_240.0].map(number), ["0", "0.0042", "76.5", "13,240"]);
        assert_eq!([310.4, 40_000.0, 409_600.0].map(bytes), ["310 B", "39.1 KB", "400 KB"]);
        assert_eq!([100.0, 2.0 / 86_400.0, 0.0].map(rate), ["100/s", "2/day", "0/s"]);
    }

    #[test]
    fn words_wrap_to_the_width_and_figures_stay_whole() {
        let mut table = TextTable::new(&["Pattern"], &["A month"]);
        table.row(["word ".repeat(50).as_str(), "$1,000,000.00"]);
        table.row(["\u{1b}[2J", "$1.00"]);
        let text = table.render();
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
        assert!(text.contains("  $1,000,000.00\n") && text.ends_with("        $1.00"), "{text}");
        assert!(!text.contains('\u{1b}'));
    }
}
