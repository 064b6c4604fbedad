//! Reading datetimes from text.
//!
//! The order of day and month belongs to an input, not to an event. [`Dates`] holds the order that
//! the user gave, and remembers what the dates read so far have shown, so that a run can refuse an
//! input that contradicts itself instead of guessing for each event.

use std::str::FromStr;
use std::sync::OnceLock;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::time::{HOUR, MINUTE, SECOND, Ticks, Timestamp};

/// Which of the first two numbers of `01/02/2024` is the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    /// `dmy`: the first of February.
    DayFirst,
    /// `mdy`: the second of January.
    MonthFirst,
}

/// Why text could not be read as a datetime. It prints as the end of a sentence about the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DateError {
    /// No known spelling, or no such day.
    #[error("is not a datetime such as 2024-05-01T08:30:00Z")]
    Unreadable,
    /// Day and month could stand either way round.
    #[error("could be day first or month first; add ?dates=dmy or ?dates=mdy to the input")]
    Ambiguous,
    /// A valid date only in the order that the input does not use.
    #[error("has its day and month the other way round from the input's `dates` option")]
    WrongOrder,
}

/// How one input's dates are read, and the first example of each kind of evidence about them.
#[derive(Debug, Default)]
pub struct Dates {
    order: Option<DateOrder>,
    day_first: OnceLock<String>,
    month_first: OnceLock<String>,
    assumed_month_first: OnceLock<String>,
    refused: OnceLock<String>,
}

/// The examples that a [`Dates`] has noted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DateEvidence([Option<String>; 4]);

impl Dates {
    /// Reads dates in the given order, or, with `None`, only where the text shows the order.
    pub fn new(order: Option<DateOrder>) -> Dates {
        Dates { order, ..Dates::default() }
    }

    /// Reads a datetime. Text with no zone is in UTC.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<Timestamp, DateError> {
        match parse_iso(text.as_bytes()) {
            Some(time) => Ok(time),
            None => self.parse_loosely(text.trim()),
        }
    }

    /// A function like [`Self::parse`], faster on many texts in turn that share their minute.
    pub fn parser(&self) -> impl FnMut(&str) -> Option<Timestamp> {
        let mut last = ([0; 16], None);
        move |text| {
            let quickly = text.as_bytes().split_first_chunk().and_then(|(minute, rest)| {
                if last.0 != *minute {
                    last = (*minute, iso_minute(minute));
                }
                last.1?.checked_add(iso_rest(rest)?)
            });
            quickly.or_else(|| self.parse(text).ok())
        }
    }

    /// What the dates read so far have shown.
    pub fn evidence(&self) -> DateEvidence {
        DateEvidence(self.examples().map(|example| example.get().cloned()))
    }

    /// Takes in what another process has found in its share of the input.
    pub fn absorb(&self, evidence: DateEvidence) {
        for (own, theirs) in self.examples().into_iter().zip(evidence.0) {
            theirs.into_iter().for_each(|text| drop(own.set(text)));
        }
    }

    fn examples(&self) -> [&OnceLock<String>; 4] {
        [&self.day_first, &self.month_first, &self.assumed_month_first, &self.refused]
    }

    /// Says so if some dates had the day first and others were read month first.
    pub fn contradiction(&self) -> Option<String> {
        let day_first = self.day_first.get()?;
        let other = self.month_first.get().or(self.assumed_month_first.get())?;
        Some(format!(
            "`{day_first}` has the day first, but `{other}` was read month first; \
             add ?dates=dmy or ?dates=mdy to the input"
        ))
    }

    /// Says so if dates were refused as ambiguous, or read in an order that none has confirmed.
    pub fn doubt(&self) -> Option<String> {
        if let Some(refused) = self.refused.get() {
            return Some(format!("`{refused}` {}", DateError::Ambiguous));
        }
        let assumed =
            self.assumed_month_first.get().filter(|_| self.month_first.get().is_none())?;
        Some(format!(
            "`{assumed}` was read month first, which no date confirmed; \
             add ?dates=mdy or ?dates=dmy to the input"
        ))
    }

    fn parse_loosely(&self, text: &str) -> Result<Timestamp, DateError> {
        let mut rest = Scanner(text.as_bytes());
        let written = rest.date().ok_or(DateError::Unreadable)?;
        let (ticks, meridiem) = rest.time_and_zone().ok_or(DateError::Unreadable)?;
        let date = match written {
            Written::Plain(date) => date,
            Written::YearLast { day_first, month_first, slashes } => {
                self.settle(text, day_first, month_first, slashes && meridiem)?
            }
        };
        Timestamp::on(date, ticks).ok_or(DateError::Unreadable)
    }

    /// Chooses between the two readings of a date whose year comes last.
    fn settle(
        &self,
        text: &str,
        day_first: Option<Date>,
        month_first: Option<Date>,
        american: bool,
    ) -> Result<Date, DateError> {
        let (evidence, reading) = match (self.order, day_first, month_first) {
            (_, None, None) => return Err(DateError::Unreadable),
            (Some(DateOrder::DayFirst), ..) => return day_first.ok_or(DateError::WrongOrder),
            (Some(DateOrder::MonthFirst), ..) => return month_first.ok_or(DateError::WrongOrder),
            (None, Some(one), Some(other)) if one == other => return Ok(one),
            (None, Some(date), None) => (&self.day_first, Ok(date)),
            (None, None, Some(date)) => (&self.month_first, Ok(date)),
            (None, Some(_), Some(date)) if american => (&self.assumed_month_first, Ok(date)),
            (None, Some(_), Some(_)) => (&self.refused, Err(DateError::Ambiguous)),
        };
        evidence.get_or_init(|| text.to_owned());
        reading
    }
}

impl Timestamp {
    /// Reads `YYYY-MM-DDThh:mm:ss` with an optional fraction and zone, and nothing looser.
    #[inline]
    pub fn from_iso(text: &str) -> Option<Timestamp> {
        parse_iso(text.as_bytes())
    }
}

/// The datetime that `text` stands for, if it is spelt exactly as results spell one.
pub fn as_datetime(text: &str) -> Option<Timestamp> {
    let spelling: [u8; 28] = text.as_bytes().try_into().ok()?;
    Timestamp::from_iso(text).filter(|time| time.to_ascii() == spelling)
}

impl FromStr for Timestamp {
    type Err = DateError;

    fn from_str(text: &str) -> Result<Timestamp, DateError> {
        Dates::default().parse(text)
    }
}

/// Nearly every timestamp has this layout, so its digits are read from fixed places.
#[inline]
fn parse_iso(text: &[u8]) -> Option<Timestamp> {
    let (minute, rest) = text.split_first_chunk()?;
    iso_minute(minute)?.checked_add(iso_rest(rest)?)
}

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

/// Reads `YYYY-MM-DDThh:mm`.
fn iso_minute(text: &[u8; 16]) -> Option<Timestamp> {
    if [text[4], text[7], text[13]] != *b"--:" || !matches!(text[10], b'T' | b' ') {
        return None;
    }
    let pair = |at: usize| two_digits(text[at], text[at + 1]);
    Timestamp::on(
        calendar(pair(0)? * 100 + pair(2)?, pair(5)?, pair(8)?)?,
        clock(pair(11)?, pair(14)?, 0)?,
    )
}

/// Reads `:ss`, a fraction and a zone, as the ticks to add to the minute.
#[inline(always)]
fn iso_rest(text: &[u8]) -> Option<Ticks> {
    let [b':', tens, ones, rest @ ..] = text else { return None };
    let mut rest = Scanner(rest);
    Some(clock(0, 0, two_digits(*tens, *ones)?)? + rest.fraction() - rest.zone()?)
}

#[inline]
fn calendar(year: i64, month: i64, day: i64) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

#[inline]
fn clock(hour: i64, minute: i64, second: i64) -> Option<Ticks> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| hour * HOUR + minute * MINUTE + second * SECOND)
}

/// The English names of the months.
pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

enum Written {
    Plain(Date),
    YearLast { day_first: Option<Date>, month_first: Option<Date>, slashes: bool },
}

/// The text still to be read.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    #[inline]
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &[u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found =
            self.0.get(..word.len()).is_some_and(|w| w.eq_ignore_ascii_case(word.as_bytes()));
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// Skips spaces, the no-break kinds that .NET and spreadsheets print included.
    fn spaces(&mut self) {
        while self.eat(" ") || self.eat("\u{a0}") || self.eat("\u{202f}") {}
    }

    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<i64> {
        let count = self.0.iter().take(*digits.end()).take_while(|b| b.is_ascii_digit()).count();
        let (number, rest) = self.0.split_at(count);
        digits.contains(&count).then(|| {
            self.0 = rest;
            number.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
        })
    }

    fn month_name(&mut self) -> Option<i64> {
        (1..).zip(MONTHS).find(|(_, name)| self.eat(name) || self.eat(&name[..3])).map(|(n, _)| n)
    }

    fn date_separator(&mut self) -> Option<bool> {
        let separator = self.take_while(|byte| b"-/., ".contains(byte));
        (1..=2).contains(&separator.len()).then(|| separator == b"/")
    }

    fn date(&mut self) -> Option<Written> {
        let plain = |year, month, day| calendar(year, month, day).map(Written::Plain);
        if let Some(year) = self.number(4..=4) {
            self.date_separator()?;
            let month = self.number(1..=2)?;
            self.date_separator()?;
            return plain(year, month, self.number(1..=2)?);
        }
        let first_name = self.month_name();
        let first = first_name.or_else(|| self.number(1..=2))?;
        let slashes = self.date_separator()?;
        let second_name = self.month_name().filter(|_| first_name.is_none());
        let second = second_name.or_else(|| self.number(1..=2))?;
        self.date_separator()?;
        let year = self.number(4..=4)?;
        match (first_name, second_name) {
            (Some(_), _) => plain(year, first, second),
            (_, Some(_)) => plain(year, second, first),
            _ => Some(Written::YearLast {
                day_first: calendar(year, second, first),
                month_first: calendar(year, first, second),
                slashes,
            }),
        }
    }

    /// Reads all that is left. Gives the ticks since midnight UTC, and whether AM or PM was there.
    fn time_and_zone(&mut self) -> Option<(Ticks, bool)> {
        if self.0.first().is_some_and(u8::is_ascii_digit) {
            return None;
        }
        let _ = self.eat("T") || self.eat(",");
        self.spaces();
        let Some(mut hour) = self.number(1..=2) else { return Some((-self.zone()?, false)) };
        let minute = self.eat(":").then(|| self.number(2..=2))??;
        let second = if self.eat(":") { self.number(2..=2)? } else { 0 };
        let fraction = self.fraction();
        self.spaces();
        let afternoon = self.eat("PM");
        let meridiem = afternoon || self.eat("AM");
        if meridiem {
            hour = (hour <= 12).then_some(hour % 12 + 12 * i64::from(afternoon))?;
        }
        Some((clock(hour, minute, second)? + fraction - self.zone()?, meridiem))
    }

    /// Digits beyond the seventh are cut off.
    #[inline(always)]
    fn fraction(&mut self) -> Ticks {
        let [b'.' | b',', digits @ ..] = self.0 else { return 0 };
        self.0 = digits;
        let mut ticks = 0;
        for worth in [1_000_000, 100_000, 10_000, 1000, 100, 10, 1] {
            let [digit @ b'0'..=b'9', rest @ ..] = self.0 else { return ticks };
            (ticks, self.0) = (ticks + i64::from(digit - b'0') * worth, rest);
        }
        self.take_while(u8::is_ascii_digit);
        ticks
    }

    /// Reads all that is left as the distance east of UTC.
    #[inline]
    fn zone(&mut self) -> Option<Ticks> {
        if matches!(self.0, b"" | b"Z") { Some(0) } else { self.offset() }
    }

    fn offset(&mut self) -> Option<Ticks> {
        self.spaces();
        let _ = self.eat("Z") || self.eat("UTC") || self.eat("GMT");
        if self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let hours = self.number(2..=2)?;
        let minutes = if self.eat(":") || !self.0.is_empty() { self.number(2..=2)? } else { 0 };
        clock(hours, minutes, 0).filter(|_| self.0.is_empty()).map(|ticks| sign * ticks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_instant() {
        for text in [
            "2016-01-26T20:47:00",
            "2016-01-26 20:47:00.000000099Z",
            "2016-01-26t20:47z",
            " 2016/1/26 20:47 UTC ",
            "2016-01-26T22:17:00+01:30",
            "2016-01-26T15:47:00-0500",
            "1/26/2016 8:47:00 PM",
            "1/26/2016 8:47\u{202f}pm +00:00",
            "26.01.2016 20:47",
            "26-Jan-2016 20:47",
            "January 26, 2016, 8:47 PM",
        ] {
            let read = text.parse::<Timestamp>().map(|time| time.to_string());
            assert_eq!(read.as_deref(), Ok("2016-01-26T20:47:00.0000000Z"), "{text}");
        }
    }

    #[test]
    fn impossible_dates_are_unreadable() {
        for text in
            ["", "1453841220", "2023-02-29", "2016-01-26T24:00:00", "0000-12-31", "2016-01-261:00"]
        {
            assert_eq!(text.parse::<Timestamp>(), Err(DateError::Unreadable), "{text}");
        }
    }

    #[test]
    fn the_order_of_day_and_month_is_never_guessed() {
        let february = "2024-02-01".parse();
        assert_eq!(Dates::new(Some(DateOrder::DayFirst)).parse("1/2/2024 12:00 AM"), february);
        assert_eq!(Dates::default().parse("01/02/2024"), Err(DateError::Ambiguous));

        let dates = Dates::default();
        assert_eq!(dates.parse("2/1/2024 12:00 AM"), february);
        assert!(dates.doubt().is_some());
        dates.parse("2/13/2024 1:00 AM").unwrap();
        assert_eq!((dates.doubt(), dates.contradiction()), (None, None));
        dates.parse("13/2/2024 1:00 AM").unwrap();
        assert!(dates.contradiction().is_some());
    }
}
