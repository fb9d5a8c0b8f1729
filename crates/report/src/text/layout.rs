//! Lines and columns of styled text, measured in terminal cells.

use anstyle::{AnsiColor, Style};
use gpuscope_audit::{Cause, Group};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

// Only the terminal's own palette, which its user has made readable on their background.
pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const CODE: Style = AnsiColor::Cyan.on_default();
pub const ACTION: Style = AnsiColor::Green.on_default().bold();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();

const GAP: &str = "  ";

pub fn colour(cause: Cause) -> Style {
    match cause.group() {
        Group::Fine => AnsiColor::Green.on_default(),
        Group::Free => AnsiColor::Blue.on_default(),
        Group::Waste => AnsiColor::Red.on_default(),
        Group::Unknown => NOTICE,
        Group::Lost => AnsiColor::Magenta.on_default(),
    }
}

pub fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

/// Cuts from the middle, because the names of pods and GPUs differ at both ends.
pub fn shorten(text: &str, width: usize) -> String {
    fn within(chars: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        chars.take_while(fits).collect()
    }
    if text.width() <= width {
        return text.into();
    }
    let tail = within(text.chars().rev(), width.saturating_sub(1) / 2);
    within(text.chars(), width / 2).into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Breaks text at spaces, but not within a command that fits a line, so that it can be copied whole.
/// What stands between backticks is coloured, and keeps them for output without colour.
pub fn wrap(text: &str, style: Style, width: usize) -> Vec<String> {
    const GLUE: &str = "\u{a0}";
    let glue = |(at, part): (usize, &str)| match at % 2 == 1 && part.width() + "``.".len() <= width {
        true => part.replace(' ', GLUE),
        false => part.to_owned(),
    };
    let text = text.split('`').enumerate().map(glue).collect::<Vec<_>>().join("`");
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut in_code = false;
    let mut paint_line = |line: &str| {
        let mut painted = String::new();
        for (at, part) in line.split('`').enumerate() {
            if at > 0 {
                in_code = !in_code;
                painted += &paint(DIM, "`");
            }
            painted += &paint(if in_code { CODE } else { style }, part);
        }
        painted
    };
    textwrap::wrap(&text, options).iter().map(|line| paint_line(&line.replace(GLUE, " "))).collect()
}

/// Sets painted items side by side, starting a new line rather than splitting one.
pub fn flow(items: &[String], separator: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if visible_width(line) + visible_width(separator) + visible_width(item) <= width => {
                *line += &format!("{separator}{item}");
            }
            _ => lines.push(item.clone()),
        }
    }
    lines
}

pub fn visible_width(painted: &str) -> usize {
    textwrap::core::display_width(painted)
}

/// How a column gives way when the terminal is too narrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Give {
    Never,
    /// Its cells are shortened.
    Shorten,
    /// It is left out; the highest number goes first.
    Drop(u8),
}

pub struct Column {
    heading: String,
    cells: Vec<(String, Style)>,
    right: bool,
    give: Give,
    width: usize,
}

impl Column {
    pub fn left(heading: &str, give: Give, cells: impl IntoIterator<Item = (String, Style)>) -> Column {
        let cells: Vec<_> = cells.into_iter().collect();
        let width = cells.iter().map(|(text, _)| text.width()).fold(heading.width(), usize::max);
        Column { heading: heading.into(), cells, right: false, give, width }
    }

    pub fn right(heading: &str, give: Give, cells: impl IntoIterator<Item = (String, Style)>) -> Column {
        Column { right: true, ..Column::left(heading, give, cells) }
    }

    fn cell(&self, text: &str, style: Style) -> String {
        let text = shorten(text, self.width);
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        if self.right { padding + &paint(style, &text) } else { paint(style, &text) + &padding }
    }
}

/// The heading line and a line for each row. Columns with nothing in them are left out.
pub fn table(mut columns: Vec<Column>, width: usize) -> Vec<String> {
    /// A name cut to this width can still be recognised, so cutting it beats losing a column.
    const RECOGNISABLE: usize = 28;
    columns.retain(|column| column.cells.iter().any(|(text, _)| !text.is_empty()));
    while columns.iter().map(|column| column.width + GAP.len()).sum::<usize>() > width + GAP.len() {
        let all = || columns.iter().enumerate();
        let widest = all().filter(|(_, c)| c.give == Give::Shorten).map(|(at, c)| (c.width, at)).max();
        let optional =
            all().filter_map(|(at, c)| if let Give::Drop(n) = c.give { Some((n, at)) } else { None });
        match (widest, optional.max()) {
            (Some((wide, at)), _) if wide > RECOGNISABLE => columns[at].width = (wide - 1).min(width),
            (_, Some((_, at))) => drop(columns.remove(at)),
            (Some((4.., at)), None) => columns[at].width -= 1,
            _ => break,
        }
    }
    let line = |cell: &dyn Fn(&Column) -> String| {
        columns.iter().map(cell).collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    let rows = 0..columns.first().map_or(0, |column| column.cells.len());
    let mut lines = vec![line(&|column| column.cell(&column.heading, DIM))];
    lines.extend(rows.map(|row| line(&|column| column.cell(&column.cells[row].0, column.cells[row].1))));
    lines
}

/// A bar of up to `cells` cells, drawn in eighths. Anything above zero shows.
pub fn bar(share: f64, cells: usize) -> String {
    let eighths = ((share * cells as f64 * 8.0).round() as usize).max(usize::from(share > 0.0));
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// A cell for each share, scaled to the largest. Only a share of nothing is a dot.
pub fn sparkline(shares: &[f64]) -> String {
    let most = shares.iter().copied().fold(0.0, f64::max);
    let levels = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    shares.iter().map(|&share| levels[(crate::spell::share(share, most) * 8.0).ceil() as usize]).collect()
}
