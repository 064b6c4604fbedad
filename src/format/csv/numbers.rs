//! Numbers as spreadsheets spell them: `1.234,5`, `1 234,5`, `1,234.5`.
//!
//! They are respelt as `1234.5`. What `1,234` or `1.234` means is settled once for a column, by
//! the other numbers in the first rows, and is never guessed for one field.

use crate::format::Decimal;

/// How the numbers of one column are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// With this decimal mark.
    Known(Decimal),
    /// Nothing has shown the mark. `1.234` is taken as it stands.
    Unknown,
    /// There are signs of both marks.
    Doubtful,
}

/// A number that could be read in two ways.
pub struct Ambiguous;

impl Numbers {
    /// Whether `text` is a number that has another spelling, which is then in `clean`.
    pub fn respell(self, text: &str, clean: &mut String) -> Result<bool, Ambiguous> {
        // Most numbers have no mark, or only the one expected.
        let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        match (self, rest.as_bytes()) {
            (_, []) => return Ok(false),
            (Numbers::Known(Decimal::Point), [b'.', ..]) if digits(&rest[1..]) => return Ok(false),
            (Numbers::Known(Decimal::Comma), [b',', ..]) if digits(whole) && digits(&rest[1..]) => {
                clean.clear();
                clean.extend([whole, ".", &rest[1..]]);
                return Ok(true);
            }
            _ => {}
        }
        let mark = match (self, Spelling::of(text)) {
            (Numbers::Known(Decimal::Verbatim), _) | (_, Spelling::Text | Spelling::Digits) => {
                return Ok(false);
            }
            (_, Spelling::Fraction(mark)) | (Numbers::Known(mark), Spelling::Either) => mark,
            (Numbers::Known(mark), Spelling::Grouped) if read(text, mark).is_some() => mark,
            (Numbers::Known(_), Spelling::Grouped) => return Ok(false),
            (Numbers::Unknown, Spelling::Grouped) if text.contains([' ', '.', ',']) => {
                return Ok(false);
            }
            (_, Spelling::Grouped) if text.contains('.') => Decimal::Comma,
            (_, Spelling::Grouped) => Decimal::Point,
            (Numbers::Unknown, Spelling::Either) if text.contains('.') => return Ok(false),
            (_, Spelling::Either) => return Err(Ambiguous),
        };
        let mark = symbols(mark).0;
        clean.clear();
        clean.extend(text.trim().chars().filter_map(|symbol| match symbol {
            '0'..='9' | '-' | '+' | 'e' | 'E' => Some(symbol),
            _ => (symbol == mark).then_some('.'),
        }));
        Ok(true)
    }
}

/// What the first rows of a column hold.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    texts: usize,
    numbers: usize,
    comma: bool,
    point: bool,
    /// Whether there is a whole number too small to have a thousands mark.
    small: bool,
    /// Whether there are digits grouped by plain spaces, as telephone numbers are.
    spaced: bool,
}

impl Evidence {
    pub fn add(&mut self, text: &str) {
        let spelling = Spelling::of(text);
        self.texts += usize::from(spelling == Spelling::Text && !text.is_empty());
        self.numbers += usize::from(spelling != Spelling::Text);
        self.comma |= spelling == Spelling::Fraction(Decimal::Comma);
        self.point |= spelling == Spelling::Fraction(Decimal::Point);
        self.small |= spelling == Spelling::Digits && text.trim_start_matches('-').len() <= 3;
        self.spaced |= spelling == Spelling::Grouped && text.contains(' ');
    }

    fn is_text(&self) -> bool {
        // A column of measurements can be mostly `n/a`.
        let tolerated = if self.comma { 4 * self.numbers } else { self.numbers };
        self.texts > tolerated || self.spaced && !(self.comma || self.point || self.small)
    }

    /// How to read each of a file's columns.
    pub fn settle(columns: &[Evidence], given: Option<Decimal>) -> Vec<Numbers> {
        let numeric = || columns.iter().filter(|column| !column.is_text());
        let file = (numeric().any(|column| column.comma), numeric().any(|column| column.point));
        let settle = |column: &Evidence| {
            let shown =
                if column.comma || column.point { (column.comma, column.point) } else { file };
            match (given, shown) {
                (Some(mark), _) => Numbers::Known(mark),
                _ if column.is_text() => Numbers::Known(Decimal::Verbatim),
                (_, (true, false)) => Numbers::Known(Decimal::Comma),
                (_, (false, true)) => Numbers::Known(Decimal::Point),
                // Beside `987`, `1.234` may well be a whole number too.
                (_, (false, false)) if !column.small => Numbers::Unknown,
                _ => Numbers::Doubtful,
            }
        };
        columns.iter().map(settle).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Spelling {
    Text,
    /// A number with no marks.
    Digits,
    /// A number whose decimal mark can only be this one.
    Fraction(Decimal),
    /// A whole number in groups, or else a telephone number or the like.
    Grouped,
    /// `1,234` or `1.234`.
    Either,
}

impl Spelling {
    fn of(text: &str) -> Spelling {
        match (read(text, Decimal::Comma), read(text, Decimal::Point)) {
            (None, None) => Spelling::Text,
            (Some(Marks::None), _) => Spelling::Digits,
            (Some(Marks::Fraction), None) => Spelling::Fraction(Decimal::Comma),
            (None, Some(Marks::Fraction)) => Spelling::Fraction(Decimal::Point),
            (Some(Marks::Fraction), _) | (_, Some(Marks::Fraction)) => Spelling::Either,
            _ => Spelling::Grouped,
        }
    }
}

enum Marks {
    None,
    Groups,
    Fraction,
}

/// The decimal mark, and the thousands mark that goes with it.
fn symbols(mark: Decimal) -> (char, char) {
    if mark == Decimal::Comma { (',', '.') } else { ('.', ',') }
}

/// The marks in `text`, if it is a number with this decimal mark.
fn read(text: &str, mark: Decimal) -> Option<Marks> {
    let text = unsigned(text.trim());
    let (decimal, thousands) = symbols(mark);
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    let (first, mut rest) = text.split_at(length);
    let mut groups = 0;
    while let Some(group) = rest.strip_prefix([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']) {
        rest = group.split_at_checked(3).filter(|(group, _)| digits(group))?.1;
        groups += 1;
    }
    if length == 0 || groups > 0 && (length > 3 || first.starts_with('0')) {
        return None;
    }
    match rest.strip_prefix(decimal) {
        Some(fraction) => {
            let (fraction, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "0"));
            (digits(fraction) && digits(unsigned(exponent))).then_some(Marks::Fraction)
        }
        None if !rest.is_empty() => None,
        // `192.168.100.200` is an address.
        None if groups == 3 && text.contains('.') => None,
        None => Some(if groups > 0 { Marks::Groups } else { Marks::None }),
    }
}

fn digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}
