//! Paths with `{date}`, `{time}`, `{datetime:FORMAT}`, `{partition}` or `{COLUMN}` in them.
//!
//! Invariant: a column's value becomes part of one name, and no two values become the same. It can
//! add no folder, hide nothing and lead nowhere else.

use std::fmt::Write;

use crate::data::{HOUR, MINUTE, Name, SECOND, Timestamp, ValueRef};
use crate::format::json::write_value;

/// The most bytes that a value may take in a path, once it is escaped.
const LONGEST_VALUE: usize = 160;
/// The year, month, day, hour, minute and second of a path that names none of them.
const FIRST: [i64; 6] = [1, 1, 1, 0, 0, 0];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Token {
    Text(String),
    /// One of the six parts of a time, and its least number of digits.
    Field(usize, usize),
    Partition,
    Column(Name),
}

/// A path, of which parts may vary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathPattern(Vec<Token>);

impl PathPattern {
    /// Reads `path`. The formats are those of .NET, as in Azure: `yyyy/MM/dd` and `HH` by default.
    pub fn parse(
        path: &str,
        date: Option<&str>,
        time: Option<&str>,
    ) -> Result<PathPattern, String> {
        let (mut pattern, mut rest) = (PathPattern::default(), path);
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            pattern.add_text(before);
            match name.to_ascii_lowercase().as_str() {
                "date" => pattern.add_format(date.unwrap_or("yyyy/MM/dd"))?,
                "time" => pattern.add_format(&time.unwrap_or("HH").replace('M', "m"))?,
                "partition" => pattern.0.push(Token::Partition),
                own if own.starts_with("datetime:") => pattern.add_format(&name[9..])?,
                _ => pattern.0.push(Token::Column(name.into())),
            }
            rest = after;
        }
        pattern.add_text(rest);
        Ok(pattern)
    }

    fn add_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Token::Text(last)) => last.push_str(text),
            _ => self.0.extend((!text.is_empty()).then(|| Token::Text(text.into()))),
        }
    }

    fn add_format(&mut self, format: &str) -> Result<(), String> {
        for run in format.as_bytes().chunk_by(|a, b| a == b) {
            let field = match run {
                b"yyyy" | b"YYYY" => 0,
                b"MM" | b"M" => 1,
                b"dd" | b"d" | b"DD" | b"D" => 2,
                b"HH" | b"H" => 3,
                b"mm" | b"m" => 4,
                b"ss" | b"s" => 5,
                [mark] if b"/-_.T".contains(mark) => {
                    self.add_text(&char::from(*mark).to_string());
                    continue;
                }
                _ => {
                    return Err(format!(
                        "`{format}` is not a format of dates or times: use yyyy, MM, dd, HH, mm \
                         and ss, with `/`, `-`, `_` or `.` between them"
                    ));
                }
            };
            self.0.push(Token::Field(field, run.len()));
        }
        Ok(())
    }

    /// Whether it names a date or a time.
    pub fn is_dated(&self) -> bool {
        self.0.iter().any(|token| matches!(token, Token::Field(..)))
    }

    /// Whether it stands for one path.
    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(|token| matches!(token, Token::Text(_)))
    }

    /// As a glob, for an input. There a name in braces that is no token stands for itself.
    pub fn glob(&self) -> String {
        let spell = |token: &Token| match token {
            Token::Text(text) => text.clone(),
            Token::Field(_, 1) | Token::Partition => "[0-9]*".into(),
            Token::Field(_, digits) => "[0-9]".repeat(*digits),
            Token::Column(name) => format!("{{{name}}}"),
        };
        self.0.iter().map(spell).collect()
    }

    /// The time that `path` names, if it begins as this pattern does, up to its last date or time.
    pub fn time_of(&self, mut path: &str) -> Option<Timestamp> {
        let end = self.0.iter().rposition(|token| matches!(token, Token::Field(..)))?;
        let mut fields = FIRST;
        for token in &self.0[..=end] {
            let digits = path.bytes().take_while(u8::is_ascii_digit).count();
            path = match token {
                Token::Text(text) => path.strip_prefix(text)?,
                Token::Partition => &path[digits..],
                Token::Column(_) => return None,
                Token::Field(field, least) => {
                    let (number, rest) = path.split_at(digits.min(2.max(*least)));
                    fields[*field] = number.parse().ok()?;
                    rest
                }
            };
        }
        let [year, month, day, hour, minute, second] = fields;
        let date = jiff::civil::Date::new(year as i16, month as i8, day as i8).ok()?;
        Timestamp::on(date, hour * HOUR + minute * MINUTE + second * SECOND)
    }

    /// The columns that an output's path names, in order.
    pub fn columns(&self) -> Result<Vec<Name>, String> {
        let column = |token: &Token| match token {
            Token::Column(name) => Some(Ok(name.clone())),
            Token::Partition => Some(Err("{partition} is for inputs; name a column".into())),
            _ => None,
        };
        self.0.iter().filter_map(column).collect()
    }

    /// Appends the path of a row with this `time`, and these `values` of the [`Self::columns`].
    pub fn fill<'a>(
        &self,
        time: Timestamp,
        mut values: impl Iterator<Item = ValueRef<'a>>,
        path: &mut String,
    ) -> Result<(), String> {
        let (date, ticks) = time.civil();
        let (year, month, day) = (date.year().into(), date.month().into(), date.day().into());
        let fields = [year, month, day, ticks / HOUR, ticks / MINUTE % 60, ticks / SECOND % 60];
        for token in &self.0 {
            match token {
                Token::Text(text) => path.push_str(text),
                Token::Field(field, digits) => _ = write!(path, "{:0digits$}", fields[*field]),
                Token::Column(name) => escape(values.next().unwrap_or(ValueRef::Null), path)
                    .map_err(|cause| format!("`{name}` cannot be part of a path: {cause}"))?,
                Token::Partition => {}
            }
        }
        Ok(())
    }
}

fn escape(value: ValueRef<'_>, path: &mut String) -> Result<(), String> {
    let (mut json, start) = (Vec::new(), path.len());
    let text = match value {
        ValueRef::Array(_) | ValueRef::Record(_) => return Err(format!("it is {value}")),
        // No text is spelt with brackets.
        ValueRef::Null | ValueRef::Text("") => {
            path.push_str(if value.is_null() { "(null)" } else { "(empty)" });
            return Ok(());
        }
        ValueRef::Text(text) => text,
        _ => {
            write_value(value, &mut json);
            str::from_utf8(&json).unwrap_or_default()
        }
    };
    for (at, letter) in text.char_indices().take(LONGEST_VALUE + 1) {
        // Many readers pass over a name that begins with `.` or `_`, and Azure drops a last `.`.
        let is_inside = at > 0 && (letter == '_' || letter == '.' && at + 1 < text.len());
        if letter.is_alphanumeric() || letter == '-' || is_inside {
            path.push(letter);
        } else {
            letter
                .encode_utf8(&mut [0; 4])
                .bytes()
                .for_each(|byte| _ = write!(path, "%{byte:02X}"));
        }
    }
    let fits = path.len() - start <= LONGEST_VALUE;
    fits.then_some(()).ok_or_else(|| format!("{value} takes over {LONGEST_VALUE} bytes there"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_written_in_a_path_and_read_back() {
        let time = Timestamp::on(jiff::civil::date(2031, 3, 9), 6 * HOUR + 45 * MINUTE).unwrap();
        for (path, date, clock, expected) in [
            ("r/{date}/{time}/r.csv", "YYYY-MM-DD", "HH-mm", "r/2031-03-09/06-45/r.csv"),
            ("{Date}{time}", "dd/MM/yyyy", "HH/mm", "09/03/203106/45"),
            ("y={datetime:yyyy}/{datetime:M-d_H}.{datetime:m}", "", "", "y=2031/3-9_6.45"),
        ] {
            let pattern = PathPattern::parse(path, Some(date), Some(clock)).unwrap();
            let mut filled = String::new();
            pattern.fill(time, std::iter::empty(), &mut filled).unwrap();
            assert_eq!((&filled[..], pattern.time_of(&filled)), (expected, Some(time)));
            assert!(glob::Pattern::new(&pattern.glob()).unwrap().matches(&filled));
        }
        assert!(PathPattern::parse("{date}", Some("../yyyy"), None).is_err());
    }

    #[test]
    fn a_value_stays_one_visible_name() {
        let escaped = |value| {
            let mut path = String::new();
            escape(value, &mut path).map(|()| path)
        };
        for (text, name) in [
            ("..", "%2E%2E"),
            ("/etc/passwd", "%2Fetc%2Fpasswd"),
            ("_a_b.c\\\n", "%5Fa_b.c%5C%0A"),
            ("Süd %2F", "Süd%20%252F"),
            ("(null)", "%28null%29"),
        ] {
            assert_eq!(escaped(ValueRef::Text(text)).unwrap(), name);
        }
        assert_eq!(escaped(ValueRef::Float(-1.5)).unwrap(), "-1.5");
        let long = "x".repeat(LONGEST_VALUE + 1);
        assert!(escaped(ValueRef::Text(&long)).is_err());
    }
}
