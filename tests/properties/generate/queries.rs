//! Scripts, as text: one operator over an input, or several that read each other.

use fastrand::Rng;
use freshet::expr::functions::{Functions, JavaScript};

use super::expressions::Scalars;
use super::{APPROXIMATE, TABLE, one_in, pick};

const PICKY: &str = "function main(x) { if (x === 2) throw 'not two'; return x === 1 ? null : 3; }";

/// Depends on the order of its values, and on their times.
const TRAIL: &str = "function main() {
    this.init = function () { this.sum = 0; };
    this.accumulate = function (x, at) {
        this.sum = (this.sum * 31 + JSON.stringify(x).length + at.getUTCSeconds()) % 1000003;
    };
    this.computeResult = function () { return this.sum; };
}";

/// The JavaScript that scripts call.
pub fn functions() -> Functions {
    let mut functions = Functions::default();
    for (name, source) in [("picky", PICKY), ("trail", TRAIL)] {
        let (name, source) = (name.into(), source.into());
        let script = JavaScript { name, source, parameters: None, returns: None };
        functions.add_javascript(script).expect("the function is valid");
    }
    functions
}

/// What one step of a script does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Select,
    Apply,
    Union,
    Lookup,
    Hopping,
    Sliding,
    Session,
    Snapshot,
    Join,
    Chain,
    Analytic,
    Anomaly,
    Pattern,
}

impl Operator {
    const ALL: [Operator; 13] = {
        use Operator::*;
        [
            Select, Apply, Union, Lookup, Hopping, Sliding, Session, Snapshot, Join, Chain,
            Analytic, Anomaly, Pattern,
        ]
    };
}

/// A generated query.
pub struct Script {
    pub text: String,
}

impl Script {
    /// One step of this kind.
    pub fn alone(rng: &mut Rng, operator: Operator) -> Script {
        // Each operator gets events of its own from one seed.
        rng.seed(rng.get_seed() ^ (operator as u64) << 32);
        let declared = pick(rng, &["v float, w bigint", "t datetime, x bigint", "k nvarchar(max)"]);
        let table =
            if one_in(rng, 8) { format!("CREATE TABLE s ({declared});\n") } else { "".into() };
        let mut text = table + &Step::new(rng, None, &[], true).write(operator);
        if operator == Operator::Select && one_in(rng, 8) {
            text = text.replace("BY t", "BY t OVER k");
        }
        Script { text }
    }

    /// Two to four steps, each of which reads the one before and perhaps others.
    pub fn composed(rng: &mut Rng) -> Script {
        let names = &["one", "two", "three"][..rng.usize(1..=3)];
        let step = |rng: &mut Rng, index: usize| {
            let operator = pick(rng, &Operator::ALL);
            let earlier = &names[..index];
            Step::new(rng, earlier.last().copied(), earlier, index == names.len()).write(operator)
        };
        let steps: Vec<_> =
            (0..names.len()).map(|at| format!("{} AS (\n{})", names[at], step(rng, at))).collect();
        let mut text = format!("WITH {}\n{}", steps.join(",\n"), step(rng, names.len()));
        if one_in(rng, 4) {
            text += &format!(";\nSELECT * INTO also FROM {}", pick(rng, names));
        }
        Script { text }
    }

    /// Whether the rows set aside are well defined. A search for a pattern stops at the first
    /// match, which may be before it meets a condition that fails.
    pub fn sure_of_rejects(&self) -> bool {
        !self.text.contains("MATCH_RECOGNIZE")
    }
}

/// Writes one `SELECT`, or a union of them.
struct Step<'a> {
    rng: &'a mut Rng,
    /// The step that it reads as `a`; without one it reads inputs only.
    previous: Option<&'a str>,
    /// The steps that it may read besides.
    earlier: &'a [&'a str],
    /// Whether its rows go to the output, where no other step reads them.
    last: bool,
}

impl<'a> Step<'a> {
    fn new(
        rng: &'a mut Rng,
        previous: Option<&'a str>,
        earlier: &'a [&'a str],
        last: bool,
    ) -> Step<'a> {
        Step { rng, previous, earlier, last }
    }

    fn write(&mut self, operator: Operator) -> String {
        match operator {
            Operator::Select => self.select(),
            Operator::Apply => self.apply(),
            Operator::Union => self.union(),
            Operator::Lookup => self.lookup(),
            Operator::Hopping | Operator::Sliding | Operator::Session | Operator::Snapshot => {
                self.group(operator)
            }
            Operator::Join => self.join(),
            Operator::Chain => self.chain(),
            Operator::Analytic => self.analytic(),
            Operator::Anomaly => self.anomaly(),
            Operator::Pattern => self.pattern(),
        }
    }

    fn over<'s>(&'s mut self, aliases: &'s [&'s str]) -> Scalars<'s> {
        Scalars { rng: self.rng, aliases, raw: self.previous.is_none() }
    }

    fn a(&mut self) -> Scalars<'_> {
        self.over(&["a"])
    }

    fn input(&mut self, name: &str, alias: &str) -> String {
        let clock = match self.rng.u32(..12) {
            0 => String::new(),
            1 => format!(" TIMESTAMP BY DATEADD(second, 2, {alias}.t)"),
            _ => " TIMESTAMP BY t".into(),
        };
        format!("{name} {alias}{clock}")
    }

    fn main_source(&mut self) -> String {
        match self.previous {
            Some(step) => format!("{step} a"),
            None => self.input("s", "a"),
        }
    }

    fn other_source(&mut self, alias: &str) -> String {
        if !self.earlier.is_empty() && !one_in(self.rng, 3) {
            return format!("{} {alias}", pick(self.rng, self.earlier));
        }
        let name = pick(self.rng, &["s", "u"]);
        self.input(name, alias)
    }

    fn filter(&mut self, aliases: &[&str]) -> String {
        match one_in(self.rng, 3) {
            true => format!("\nWHERE {}", self.over(aliases).filter()),
            false => String::new(),
        }
    }

    /// A select list of the common fields and `extra`. Nothing is built on an approximate value.
    fn list(&self, [k, g, v, w]: [String; 4], extra: &str) -> String {
        let kept = self.last || !extra.contains(APPROXIMATE);
        let extra = if kept { format!(", {extra}") } else { String::new() };
        format!("SELECT {k} AS k, {g} AS g, {v} AS v, {w} AS w{extra}\nFROM")
    }

    /// A select list that looks at one row of each source.
    fn row_list(&mut self, aliases: &[&str]) -> String {
        let common = self.over(aliases).common();
        let extra = match self.rng.u32(..4) {
            0 => self.over(aliases).of(&["$.*", "$ AS whole", "System.Timestamp() AS stamp"]),
            _ => format!("{} AS risky", self.over(aliases).risky(2)),
        };
        self.list(common, &extra)
    }

    fn select(&mut self) -> String {
        let list = match self.rng.u32(..6) {
            0 => "SELECT * FROM".into(),
            1 => format!("SELECT {} AS v, a.*, 0 AS w FROM", self.a().number()),
            2 if self.previous.is_none() && self.last => "SELECT a.r.*, a.r.b.*, k FROM".into(),
            _ => self.row_list(&["a"]),
        };
        format!("{list} {}{}", self.main_source(), self.filter(&["a"]))
    }

    fn apply(&mut self) -> String {
        let raw = [
            ("GetArrayElements(a.items)", "e.ArrayValue", "e.ArrayIndex"),
            ("GetArrayElements(a.items)", "e.ArrayValue.a", "e.ArrayIndex"),
            ("GetRecordProperties(a.r)", "e.PropertyValue", "LEN(e.PropertyName)"),
        ];
        let (call, k, w) = match self.previous {
            None => pick(self.rng, &raw),
            Some(_) => ("GetRecordProperties(a)", "e.PropertyValue", "LEN(e.PropertyName)"),
        };
        let common = [k.into(), self.a().text(), self.a().number(), w.into()];
        let (list, kind) = (self.list(common, "e.*"), pick(self.rng, &["CROSS", "OUTER"]));
        format!("{list} {} {kind} APPLY {call} AS e{}", self.main_source(), self.filter(&["a"]))
    }

    fn union(&mut self) -> String {
        let stars = self.previous.is_none() && one_in(self.rng, 4);
        let branches: Vec<_> = (0..self.rng.usize(2..=3))
            .map(|index| {
                let common = self.a().common();
                let list = if stars { "SELECT * FROM".into() } else { self.list(common, "1 AS n") };
                let source = if index == 0 { self.main_source() } else { self.other_source("a") };
                let filter = self.a().condition();
                format!("{list} {source} WHERE {filter}")
            })
            .collect();
        branches.join(pick(self.rng, &["\nUNION\n", "\nUNION ALL\n"]))
    }

    fn lookup(&mut self) -> String {
        let mut on = self.over(&["a", "b"]).of(&[
            "a.k = b.k",
            "a.k = b.k",
            "b.g = a.g AND a.w = b.w",
            "a.v = b.k",
            "1 = 1",
            "a.w < b.w",
            "ST_WITHIN(CreatePoint(a.w % 5, a.w % 5), b.area) = 1",
        ]);
        on += &self.residual(&["a", "b"]);
        let kind = pick(self.rng, &["JOIN", "LEFT JOIN"]);
        let (list, source) = (self.row_list(&["a", "a", "b"]), self.main_source());
        format!("{list} {source} {kind} {TABLE} b ON {on}{}", self.filter(&["a", "b"]))
    }

    fn residual(&mut self, aliases: &[&str]) -> String {
        match one_in(self.rng, 3) {
            true => format!(" AND {}", self.over(aliases).filter()),
            false => String::new(),
        }
    }

    /// A join of `right` to what came before, bounded in time by its distance from `left`.
    fn joined(&mut self, kind: &str, left: &str, right: &str) -> String {
        let keys = [
            "<.k = >.k AND ",
            ">.k = <.k AND ",
            "<.g = >.g AND <.w = >.w AND ",
            "<.v = >.k AND ",
            "",
        ];
        let keys = pick(self.rng, &keys).replace('<', left).replace('>', right);
        let (from, to) = if one_in(self.rng, 4) { (right, left) } else { (left, right) };
        let apart = format!("DATEDIFF(second, {from}, {to})");
        let low = self.rng.i32(-4..=2);
        let high = low + pick(self.rng, &[0, 1, 2, 3, 6]);
        let bound = match self.rng.u32(..8) {
            0 => format!("{apart} = {low}"),
            1 => format!("{apart} > {low} AND {apart} < {}", high + 1),
            2 => format!("{apart} >= {low} AND {} > {apart}", high + 1),
            3 => format!("DATEDIFF(ms, {from}, {to}) BETWEEN {} AND {}", low * 500, high * 500),
            _ => format!("{apart} BETWEEN {low} AND {high}"),
        };
        let residual = self.residual(&[left, right]);
        format!("\n{kind} {} ON {keys}{bound}{residual}", self.other_source(right))
    }

    fn join(&mut self) -> String {
        let source = self.main_source();
        if one_in(self.rng, 3) {
            let (list, join) = (self.row_list(&["a"]), self.joined("LEFT OUTER JOIN", "a", "b"));
            let absent = pick(self.rng, &["b.k", "b.k", "b.g", "b.v"]);
            return format!(
                "{list} {source}{join}\nWHERE {absent} IS NULL{}",
                self.residual(&["a"])
            );
        }
        let kind = pick(self.rng, &["JOIN", "LEFT JOIN"]);
        let (list, join) = (self.row_list(&["a", "b"]), self.joined(kind, "a", "b"));
        format!("{list} {source}{join}{}", self.filter(&["a", "b"]))
    }

    fn chain(&mut self) -> String {
        let mut from = self.main_source();
        for (left, right) in [("a", "b"), (pick(self.rng, &["a", "b"]), "c")] {
            let kind = pick(self.rng, &["INNER JOIN", "LEFT JOIN"]);
            from += &self.joined(kind, left, right);
        }
        let filter = match one_in(self.rng, 4) {
            true => format!("\nWHERE {}.k IS NULL", pick(self.rng, &["b", "c"])),
            false => self.filter(&["a", "b", "c"]),
        };
        format!("{} {from}{filter}", self.row_list(&["a", "b", "c"]))
    }

    fn window(&mut self, operator: Operator, keys: &[&str]) -> String {
        let (size, hop) = (self.rng.u32(1..=12), self.rng.u32(1..=7));
        let (duration, offset) = (self.a().duration(), self.rng.i32(-9..=9));
        match (operator, self.rng.u32(..5)) {
            (Operator::Hopping, 0) => format!("TumblingWindow({duration})"),
            (Operator::Hopping, 1) => {
                format!("Tumbling(Duration({duration}), Offset(millisecond, {}))", offset * 250)
            }
            (Operator::Hopping, 2) => format!("HoppingWindow(second, {size}, {hop}, {offset})"),
            (Operator::Hopping, _) => format!("Hopping(Duration({duration}), Hop(second, {hop}))"),
            (Operator::Sliding, _) => format!("SlidingWindow({duration})"),
            (Operator::Session, _) => {
                let (timeout, max) = (self.rng.u32(1..=4), pick(self.rng, &[2, 4, 5, 9, 60]));
                let own = keys[self.rng.usize(..=keys.len())..].join(", ");
                let over = if own.is_empty() { own } else { format!(" OVER (PARTITION BY {own})") };
                format!("SessionWindow(second, {timeout}, {max}){over}")
            }
            _ => "System.Timestamp()".into(),
        }
    }

    fn group(&mut self, operator: Operator) -> String {
        if operator == Operator::Snapshot && one_in(self.rng, 3) {
            let (key, source) = (self.a().key(), self.main_source());
            return format!("SELECT DISTINCT {key} AS k, a.g, a.w % 2 AS v, 1 AS w FROM {source}");
        }
        let choices: [&[&str]; 6] =
            [&[], &["a.k"], &["a.k"], &["a.g", "a.k"], &["a.k", "a.v"], &["a.w % 2", "a.g"]];
        let keys = pick(self.rng, &choices);
        let mut window = self.window(operator, keys);
        let mut extra = ["p", "q"].map(|name| self.a().any_aggregate(name)).join(", ");
        if operator != Operator::Session && one_in(self.rng, 8) {
            let other = pick(self.rng, &[Operator::Hopping, Operator::Sliding]);
            let other = self.window(other, keys);
            window = format!("Windows(Window('this', {window}), Window('that', {other}))");
            extra += ", System.Window().Id";
        }
        let key_or = |key, other| if keys.contains(&key) { key } else { other };
        let k = key_or("a.k", "COUNT(*) % 3").into();
        let g = key_or("a.g", "MAX(CAST(a.g AS nvarchar(max)))").into();
        let common = [k, g, self.a().total(), self.a().count()];
        let list = self.list(common, &(extra + ", System.Timestamp() AS stamp"));
        let having = match self.rng.u32(..8) {
            0 => format!(" HAVING {} > 1", self.a().count()),
            1 => format!(" HAVING {} >= 0.3", self.a().total()),
            2 if keys.contains(&"a.k") => " HAVING a.k IS NOT NULL".into(),
            _ => String::new(),
        };
        let (source, filter) = (self.main_source(), self.filter(&["a"]));
        format!(
            "{list} {source}{filter}\nGROUP BY {}{having}",
            [keys, &[&window]].concat().join(", ")
        )
    }

    fn analytic(&mut self) -> String {
        let (source, value) = (self.main_source(), self.a().analytic());
        let [k, g, v, w] = self.a().common();
        match self.rng.u32(..8) {
            0 => format!("{} {source}\nWHERE {value} >= a.w", self.list([k, g, v, w], "a.*")),
            1 => {
                let common =
                    ["a.k".into(), "'a'".into(), format!("SUM({value})"), "COUNT(*)".into()];
                let (list, duration) = (self.list(common, "1 AS n"), self.a().duration());
                format!("{list} {source} GROUP BY a.k, TumblingWindow({duration})")
            }
            2 => {
                let list = self.list([k, g, value, "b.w".into()], "b.v AS theirs");
                format!("{list} {source}{}", self.joined("LEFT JOIN", "a", "b"))
            }
            _ => {
                let extra = format!("{} AS other", self.a().any_analytic());
                format!("{} {source}{}", self.list([k, g, value, w], &extra), self.filter(&["a"]))
            }
        }
    }

    fn anomaly(&mut self) -> String {
        let ([k, g, v, _], verdict) = (self.a().common(), self.a().anomaly());
        let w = format!("GetRecordPropertyValue({verdict}, 'IsAnomaly')");
        let list = self.list([k, g, v, w], &format!("{verdict} AS verdict"));
        format!("{list} {}", self.main_source())
    }

    fn pattern(&mut self) -> String {
        // Each variable that the measures and conditions name must be in the pattern.
        let mut terms = ["A", "B", "C"].map(|variable| self.term(variable, 2));
        if one_in(self.rng, 3) {
            self.rng.shuffle(&mut terms);
        }
        let [a, b, c] = terms;
        let pattern =
            if one_in(self.rng, 5) { format!("{a} {b} | {c}") } else { format!("{a} {b} {c}") };
        let first = pick(self.rng, &["A.w < 2", "A.w > 0", "A.g = 'a'", "A.w >= Max(A.w)"]);
        let second =
            pick(self.rng, &["B.w > 0", "B.w >= Last(A.w)", "B.v <> First(A.v)", "6 / B.w > 1"]);
        let third = pick(self.rng, &["", ", C AS C.w <> 1", ", C AS C.w > Min(B.w) OR C.w = 0"]);
        let v = self.over(&["A", "B", "C"]).of(&["Max($.v)", "Min($.v)", "First($.v)", "$.v"]);
        let duration = pick(self.rng, &["second, 1", "second, 3", "ms, 4500"]);
        let partition = pick(self.rng, &["", "PARTITION BY k", "PARTITION BY g"]);
        let source = self.previous.unwrap_or("s TIMESTAMP BY t");
        format!(
            "SELECT * FROM {source} MATCH_RECOGNIZE (LIMIT DURATION({duration}) {partition}
MEASURES First(A.k) AS k, Last(C.g) AS g, {v} AS v, Last(B.w) AS w, Classifier() AS path
AFTER MATCH SKIP TO NEXT ROW PATTERN ({pattern})
DEFINE A AS {first}, B AS {second}{third}) AS m"
        )
    }

    /// A part of a pattern in which `variable` occurs.
    fn term(&mut self, variable: &str, depth: u32) -> String {
        let other = pick(self.rng, &["A", "B", "C", "."]);
        let body = match self.rng.u32(..8) {
            0 if depth > 0 => format!("({} | {other})", self.term(variable, depth - 1)),
            1 if depth > 0 => format!("({other} {})", self.term(variable, depth - 1)),
            _ => variable.into(),
        };
        body + pick(self.rng, &["", "", "", "", "+", "+", "*", "?", "{2}", "{1,2}", "{2,}"])
    }
}
