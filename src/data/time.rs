//! Instants and durations, both counted in ticks of 100 ns.

use std::cell::Cell;
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A length of time, in ticks of 100 ns.
pub type Ticks = i64;

/// The ticks in a microsecond.
pub const MICROSECOND: Ticks = 10;
/// The ticks in a millisecond.
pub const MILLISECOND: Ticks = 1000 * MICROSECOND;
/// The ticks in a second.
pub const SECOND: Ticks = 1000 * MILLISECOND;
/// The ticks in a minute.
pub const MINUTE: Ticks = 60 * SECOND;
/// The ticks in an hour.
pub const HOUR: Ticks = 60 * MINUTE;
/// The ticks in a day.
pub const DAY: Ticks = 24 * HOUR;

const FIRST_DAY: Date = jiff::civil::date(1, 1, 1);

/// An instant in UTC, as ticks of 100 ns since 0001-01-01T00:00:00Z.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub Ticks);

impl Timestamp {
    /// Earlier than any event.
    pub const DAWN: Timestamp = Timestamp(i64::MIN);
    /// Later than any event or result: the watermark at the end of input.
    pub const NEVER: Timestamp = Timestamp(i64::MAX);
    /// 1970-01-01T00:00:00Z.
    pub const UNIX_EPOCH: Timestamp = Timestamp(719_162 * DAY);
    /// The last tick of the year 9999, the greatest datetime that a query can hold.
    pub const LAST: Timestamp = Timestamp(3_652_059 * DAY - 1);

    /// The instant `since_midnight` ticks into `date`, if it falls in the years 1 to 9999.
    #[inline]
    pub fn on(date: Date, since_midnight: Ticks) -> Option<Timestamp> {
        Timestamp(date.duration_since(FIRST_DAY).as_secs() * SECOND).checked_add(since_midnight)
    }

    /// This instant moved by `ticks`, if that stays in the years 1 to 9999.
    #[inline]
    pub fn checked_add(self, ticks: Ticks) -> Option<Timestamp> {
        self.0.checked_add(ticks).filter(|sum| (0..=Self::LAST.0).contains(sum)).map(Timestamp)
    }

    /// This instant moved by `ticks`, stopping at [`Self::DAWN`] and [`Self::NEVER`].
    #[inline]
    pub fn plus(self, ticks: Ticks) -> Timestamp {
        Timestamp(self.0.saturating_add(ticks))
    }

    /// The first instant at or after this one that lies a multiple of `step` from `offset`.
    #[inline]
    pub fn round_up(self, step: Ticks, offset: Ticks) -> Timestamp {
        self.plus(offset.saturating_sub(self.0).rem_euclid(step))
    }

    /// The day and the ticks since its midnight. Instants outside the years 1 to 9999, which only
    /// the end of a window can reach, count as the nearest instant inside.
    pub fn civil(self) -> (Date, Ticks) {
        let ticks = self.0.clamp(0, Self::LAST.0);
        let days = std::time::Duration::from_secs((ticks / DAY * 86_400).unsigned_abs());
        (FIRST_DAY.saturating_add(days), ticks % DAY)
    }

    /// The form in which datetimes are written: `2031-03-09T07:05:00.0000000Z`.
    #[inline]
    pub fn to_ascii(self) -> [u8; 28] {
        thread_local! {
            /// Times that are written in turn mostly share their second.
            static LAST: Cell<(i64, [u8; 20])> = const { Cell::new((-1, [0; 20])) };
        }
        let ticks = self.0.clamp(0, Self::LAST.0);
        let (second, fraction) = (ticks / SECOND, (ticks % SECOND) as u32);
        if LAST.get().0 != second {
            LAST.set((second, self.second_to_ascii()));
        }
        let mut text = [b'Z'; 28];
        text[..20].copy_from_slice(&LAST.get().1);
        put_digits(&mut text[20..23], fraction / 10_000);
        put_digits(&mut text[23..27], fraction % 10_000);
        text
    }

    fn second_to_ascii(self) -> [u8; 20] {
        let (date, ticks) = self.civil();
        let mut text = *b"0000-00-00T00:00:00.";
        put_digits(&mut text[0..4], date.year() as u32);
        put_digits(&mut text[5..7], date.month() as u32);
        put_digits(&mut text[8..10], date.day() as u32);
        put_digits(&mut text[11..13], (ticks / HOUR) as u32);
        put_digits(&mut text[14..16], (ticks / MINUTE % 60) as u32);
        put_digits(&mut text[17..19], (ticks / SECOND % 60) as u32);
        text
    }
}

#[inline(always)]
fn put_digits(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Timestamp {
        let ticks = |since: std::time::Duration| {
            i64::try_from(since.as_nanos() / 100).unwrap_or(Timestamp::LAST.0)
        };
        let since_1970 =
            time.duration_since(UNIX_EPOCH).map_or_else(|e| -ticks(e.duration()), ticks);
        Timestamp::UNIX_EPOCH.plus(since_1970).clamp(Timestamp(0), Timestamp::LAST)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.to_ascii()))
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

const UNITS: [(&str, Ticks); 6] = [
    ("d", DAY),
    ("h", HOUR),
    ("m", MINUTE),
    ("s", SECOND),
    ("ms", MILLISECOND),
    ("us", MICROSECOND),
];

/// Writes a duration in the largest unit that divides it: `90s`, `2h`.
pub fn format_duration(ticks: Ticks) -> String {
    match UNITS.iter().find(|(_, unit)| ticks % unit == 0) {
        _ if ticks == 0 => "0s".into(),
        Some((name, unit)) => format!("{}{name}", ticks / unit),
        None => format!("{}us", ticks as f64 / MICROSECOND as f64),
    }
}

/// Reads a duration such as `500ms`, `2s`, `1.5h` or `7d`.
pub fn parse_duration(text: &str) -> Result<Ticks, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit =
        UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text.trim()[number.len()..]));
    unit.zip(number.trim().parse::<f64>().ok())
        .map(|((_, unit), count)| (count * *unit as f64).round())
        .filter(|ticks| (0.0..=Timestamp::LAST.0 as f64).contains(ticks))
        .map(|ticks| ticks as Ticks)
        .ok_or_else(|| format!("`{text}` is not a duration such as 500ms, 2s, 5m, 1h or 7d"))
}

/// For `#[serde(with)]`: a duration as text such as `2s` or `7d`.
pub mod duration_text {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Ticks, format_duration, parse_duration};

    /// See [`format_duration`].
    pub fn serialize<S: Serializer>(ticks: &Ticks, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&format_duration(*ticks))
    }

    /// See [`parse_duration`].
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ticks, D::Error> {
        parse_duration(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
