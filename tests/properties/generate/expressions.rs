//! The text of expressions over the fields of the sources with the given aliases.
//!
//! Only those called risky can fail, so that most rows live to reach the output.

use fastrand::Rng;

use super::{APPROXIMATE, one_in, pick};

/// Writes expressions.
pub struct Scalars<'a> {
    pub rng: &'a mut Rng,
    pub aliases: &'a [&'a str],
    /// Whether the sources are inputs, which have more fields than steps.
    pub raw: bool,
}

impl Scalars<'_> {
    /// One of `templates`, with each `$` replaced by an alias.
    pub fn of(&mut self, templates: &[&str]) -> String {
        let mut parts = pick(self.rng, templates).split('$');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + pick(self.rng, self.aliases) + part)
    }

    /// A value for the field `k`.
    pub fn key(&mut self) -> String {
        self.of(&["$.k", "$.k", "$.K", "$.k", "$.v", "$.w", "COALESCE($.k, $.g)"])
    }

    /// A value for the field `g`.
    pub fn text(&mut self) -> String {
        self.of(&["$.g", "$.g", "$.g", "UPPER($.g)", "LEFT(CONCAT($.g, $.w), 2)"])
    }

    /// A value for the field `v`.
    pub fn number(&mut self) -> String {
        if one_in(self.rng, 8) {
            return format!("CASE WHEN {} THEN {} END", self.condition(), self.number());
        }
        self.of(&["$.v", "$.v", "$.v", "$.v + $.w", "-$.v", "$.v / 2", "COALESCE($.v, $.w, 0.5)"])
    }

    /// A value for the field `w`.
    pub fn small(&mut self) -> String {
        self.of(&["$.w", "$.w", "($.w + $.w) % 4", "DATEPART(second, System.Timestamp()) % 4"])
    }

    /// The four common fields, as a select list.
    pub fn common(&mut self) -> [String; 4] {
        [self.key(), self.text(), self.number(), self.small()]
    }

    /// A condition that a fair share of rows meets.
    pub fn condition(&mut self) -> String {
        match self.rng.u32(..10) {
            0 => format!("({} AND {})", self.condition(), self.condition()),
            1 => format!("({} OR {})", self.condition(), self.condition()),
            2 => format!("NOT ({})", self.condition()),
            _ => self.of(&[
                "$.w > 0",
                "$.w <> 2",
                "$.w <= $.w",
                "$.v >= 0.2",
                "$.v <> $.w",
                "$.w BETWEEN 1 AND 2",
                "$.w IN (0, 1, 3)",
                "$.k IS NOT NULL",
                "($.v IS NULL OR $.w < 3)",
                "$.g = 'a'",
                "$.g LIKE 'A%'",
                "COALESCE($.w, 1) > 0",
                "DATEPART(second, System.Timestamp()) % 3 > 0",
            ]),
        }
    }

    /// A condition that now and then is risky.
    pub fn filter(&mut self) -> String {
        match self.rng.u32(..10) {
            0 => format!("{} > 1", self.risky(1)),
            1 => format!("{} AND {} <> 1", self.condition(), self.risky(1)),
            _ => self.condition(),
        }
    }

    /// A value of any type, which fails on some rows.
    pub fn risky(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.raw && self.rng.bool() {
                true => self.of(&["$.x", "$.x", "$.x", "$.r.a", "$.r.b.c", "$.absent"]),
                false => self.of(&["$.k", "$.v", "$.v", "$.w", "$.w", "$.w"]),
            };
        }
        let (a, b) = (self.risky(depth - 1), self.risky(depth - 1));
        match self.rng.u32(..12) {
            0..4 => format!("({a} {} {b})", pick(self.rng, &["+", "-", "*", "/", "%", "&", "^"])),
            4 => format!("(6 / {a})"),
            5 => {
                let cast = pick(self.rng, &["CAST", "TRY_CAST"]);
                let kind = pick(self.rng, &["bigint", "float", "nvarchar(max)", "bit"]);
                format!("{cast}({a} AS {kind})")
            }
            6 => {
                let test = pick(self.rng, &["=", "<>", "<", "<=", ">", ">="]);
                format!("CASE WHEN {a} {test} {b} THEN {a} ELSE {} END", self.risky(depth - 1))
            }
            7 => format!("CASE WHEN {} THEN {a} ELSE {b} END", self.condition()),
            8 => format!("{}({a}, {b})", pick(self.rng, &["COALESCE", "NULLIF"])),
            9 => format!("{}({a})", pick(self.rng, &["ABS", "-", "SQRT", "FLOOR", "udf.picky"])),
            _ => a,
        }
    }

    /// An aggregate that gives a small bigint.
    pub fn count(&mut self) -> String {
        self.of(&["COUNT(*)", "COUNT(*)", "COUNT($.v)", "COUNT(DISTINCT $.k)", "SUM($.w)"])
    }

    /// An aggregate that gives a number and is defined to the last bit.
    pub fn total(&mut self) -> String {
        let value = self.number();
        self.total_of(&value)
    }

    /// An aggregate of any kind and type, as a select item. It may be risky.
    pub fn any_aggregate(&mut self, name: &str) -> String {
        let value = if one_in(self.rng, 3) { self.risky(1) } else { self.number() };
        let order = self.order();
        match self.rng.u32(..10) {
            0 | 1 => {
                let function = pick(self.rng, &["VAR", "VARP", "STDEV", "STDEVP"]);
                format!("{function}({value}) AS {APPROXIMATE}{name}")
            }
            2 => format!("{} AS {APPROXIMATE}{name}", self.percentile("CONT", &value)),
            3 => format!(
                "{} AS {name}",
                self.of(&["Collect()", "Collect($.k)", "COUNT(DISTINCT $)"])
            ),
            4 => format!("TopOne() OVER ({order}) AS {name}"),
            5 => format!("CollectTop({}, {value}) OVER ({order}) AS {name}", self.rng.u32(1..4)),
            6 => format!("uda.trail({value}) AS {name}"),
            _ => format!("{} AS {name}", self.total_of(&value)),
        }
    }

    fn total_of(&mut self, value: &str) -> String {
        match self.rng.u32(..8) {
            0 => self.percentile("DISC", value),
            1 => format!("TopOne({value}) OVER ({})", self.order()),
            _ => format!("{}({value})", pick(self.rng, &["SUM", "SUM", "AVG", "MIN", "MAX"])),
        }
    }

    fn percentile(&mut self, kind: &str, value: &str) -> String {
        let fraction = pick(self.rng, &["0", "0.25", "0.5", "0.9", "1"]);
        let direction = pick(self.rng, &["", " DESC"]);
        format!("PERCENTILE_{kind}({fraction}) OVER (ORDER BY {value}{direction})")
    }

    fn order(&mut self) -> String {
        self.of(&["ORDER BY $.w", "ORDER BY $.v DESC", "ORDER BY $.w DESC, $.v ASC"])
    }

    /// A length of time, as a unit and a count. The longest spans dozens of events.
    pub fn duration(&mut self) -> &'static str {
        let seconds = ["second, 1", "second, 2", "ss, 3", "second, 5", "second, 7", "second, 12"];
        match one_in(self.rng, 4) {
            true => pick(self.rng, &["millisecond, 500", "ms, 2500", "minute, 1"]),
            false => pick(self.rng, &seconds),
        }
    }

    pub fn partition(&mut self) -> String {
        self.of(&["", "PARTITION BY $.k ", "PARTITION BY $.k ", "PARTITION BY $.g, $.w % 2 "])
    }

    /// The `OVER` clause of an analytic function, with an `ORDER BY` or without.
    fn over(&mut self, order: &str) -> String {
        let (partition, duration, when) = (self.partition(), self.duration(), self.when());
        format!("OVER ({partition}{order} LIMIT DURATION({duration}){when})")
    }

    fn when(&mut self) -> String {
        if self.rng.bool() { format!(" WHEN {}", self.condition()) } else { String::new() }
    }

    /// An analytic function that gives a number.
    pub fn analytic(&mut self) -> String {
        let value = self.number();
        self.analytic_of(&value)
    }

    fn analytic_of(&mut self, value: &str) -> String {
        let call = match self.rng.u32(..9) {
            0 | 1 => format!("LAG({value})"),
            2 => format!("LAG({value}, {}, {})", self.rng.u32(1..4), self.of(&["-1", "$.w"])),
            3 => format!("LAST({value})"),
            4 => {
                let (length, partition, when) = (self.duration(), self.partition(), self.when());
                let plain = partition.is_empty() && when.is_empty();
                let over = if plain { String::new() } else { format!(" OVER ({partition}{when})") };
                return format!("ISFIRST({length}){over}");
            }
            5 => "COUNT(*)".to_owned(),
            _ => format!("{}({value})", pick(self.rng, &["SUM", "AVG", "MIN", "MAX", "COUNT"])),
        };
        format!("{call} {}", self.over(""))
    }

    /// An analytic function of any kind and type. It may be risky.
    pub fn any_analytic(&mut self) -> String {
        let (value, risky, order) = (self.number(), self.risky(1), self.order());
        match self.rng.u32(..6) {
            0 => format!("{} {}", self.of(&["LAG(*)", "Collect($.k)"]), self.over("")),
            1 => format!("TopOne({value}) {}", self.over(&order)),
            2 => format!("CollectTop(2, {value}) {}", self.over(&order)),
            _ if risky.contains("udf.") => self.analytic_of(&value),
            _ => self.analytic_of(&risky),
        }
    }

    pub fn anomaly(&mut self) -> String {
        let (value, confidence) = (self.number(), pick(self.rng, &[60, 80, 95]));
        let arguments = format!("{value}, {confidence}, {}", pick(self.rng, &[2, 4, 10, 40]));
        let call = match pick(self.rng, &["spikes", "dips", "spikesanddips", "", ""]) {
            "" => format!("AnomalyDetection_ChangePoint({arguments})"),
            mode => format!("AnomalyDetection_SpikeAndDip({arguments}, '{mode}')"),
        };
        format!("{call} {}", self.over(""))
    }
}
