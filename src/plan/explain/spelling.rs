//! Expressions written back as a query would spell them.

use crate::data::Name;
use crate::expr::aggregates::{Aggregate, AggregateCall};
use crate::expr::{Expr, Item, Unary};
use crate::plan::{Field, Input, Term, Variable};

/// What an input's columns are called. The whole event is `*`.
pub fn fields(input: &Input) -> Vec<String> {
    let spelt = |field: &Field| {
        let root = field.in_metadata.then(|| "metadata".into());
        let names: Vec<_> = root.into_iter().chain(field.path.iter().map(name)).collect();
        if names.is_empty() { "*".into() } else { names.join(".") }
    };
    input.fields.iter().map(spelt).collect()
}

fn name(name: &Name) -> String {
    match name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        true => name.to_string(),
        false => format!("[{}]", name.replace(char::is_control, " ")),
    }
}

/// Spells expressions over columns that have these names.
#[derive(Clone, Copy)]
pub struct Speller<'a>(pub &'a [String]);

impl Speller<'_> {
    pub fn expr(self, expr: &Expr) -> String {
        match expr {
            Expr::Literal(value) => value.view().to_string(),
            Expr::Column(index) => self.0.get(*index).cloned().unwrap_or_default(),
            Expr::Timestamp => "System.Timestamp()".into(),
            Expr::Origin => "origin".into(),
            Expr::Field(record, field, _) => {
                let record = self.operand(record) + ".";
                format!("{}{}", record.strip_suffix("*.").unwrap_or(&record), name(field))
            }
            Expr::Record(record) => {
                let items: Vec<_> = record.items().iter().map(|item| self.item(item)).collect();
                format!("{{{}}}", items.join(", "))
            }
            Expr::Unary(op, operand, _) => self.unary(*op, operand),
            Expr::Arithmetic(op, pair, _) => self.infix(op.symbol(), &**pair),
            Expr::Compare(op, pair, _) => self.infix(op.symbol(), &**pair),
            Expr::And(all, _) => self.infix("AND", all),
            Expr::Or(all, _) => self.infix("OR", all),
            Expr::Case(arms, otherwise, _) => self.case(arms, otherwise),
            Expr::Coalesce(all) => format!("COALESCE({})", self.list(all)),
            Expr::Call(function, all, _) => format!("{}({})", function.name(), self.list(all)),
        }
    }

    pub fn list(self, exprs: &[Expr]) -> String {
        self.joined(exprs, ", ", Self::expr)
    }

    /// Conditions that must all hold.
    pub fn conditions(self, exprs: &[Expr]) -> String {
        self.infix("AND", exprs)
    }

    fn joined(
        self,
        exprs: &[Expr],
        between: &str,
        spell: impl Fn(Self, &Expr) -> String,
    ) -> String {
        let mut text = String::new();
        for (at, expr) in exprs.iter().enumerate() {
            text += if at == 0 { "" } else { between };
            text += &spell(self, expr);
        }
        text
    }

    fn infix(self, symbol: &str, operands: &[Expr]) -> String {
        let is_logic = matches!(symbol, "AND" | "OR");
        self.joined(operands, &format!(" {symbol} "), |this, operand| match operand {
            Expr::Compare(..) | Expr::Unary(Unary::IsNull, ..) if is_logic => this.expr(operand),
            _ => this.operand(operand),
        })
    }

    fn operand(self, expr: &Expr) -> String {
        match expr {
            Expr::Arithmetic(..) | Expr::Compare(..) | Expr::And(..) | Expr::Or(..) => {
                format!("({})", self.expr(expr))
            }
            Expr::Unary(Unary::IsNull | Unary::Not, ..) => format!("({})", self.expr(expr)),
            _ => self.expr(expr),
        }
    }

    fn unary(self, op: Unary, operand: &Expr) -> String {
        match op {
            Unary::Negate => format!("-{}", self.operand(operand)),
            Unary::Complement => format!("~{}", self.operand(operand)),
            Unary::Not => format!("NOT {}", self.operand(operand)),
            Unary::IsNull => format!("{} IS NULL", self.operand(operand)),
            Unary::Cast(to) => format!("CAST({} AS {})", self.expr(operand), to.name()),
            Unary::TryCast(to) => format!("TRY_CAST({} AS {})", self.expr(operand), to.name()),
            // Conversions that the query implies are left unsaid, as it left them.
            Unary::Number | Unary::Orderable | Unary::JoinKey => self.operand(operand),
        }
    }

    fn case(self, arms: &[[Expr; 2]], otherwise: &Expr) -> String {
        let mut text = String::from("CASE");
        for [when, then] in arms {
            text += &format!(" WHEN {} THEN {}", self.expr(when), self.expr(then));
        }
        format!("{text} ELSE {} END", self.expr(otherwise))
    }

    fn item(self, item: &Item) -> String {
        let value = self.expr(&item.value);
        match &item.name {
            Some(own) => format!("{}: {value}", name(own)),
            None if value.ends_with('*') => value,
            None => format!("{value}.*"),
        }
    }

    pub fn aggregate(self, call: &AggregateCall) -> String {
        let x = self.expr(&call.argument);
        let ordered = |text: String, keys: Vec<(String, bool)>| {
            let keys: Vec<_> = (keys.into_iter())
                .map(|(key, descending)| if descending { key + " DESC" } else { key })
                .collect();
            format!("{text} OVER (ORDER BY {})", keys.join(", "))
        };
        let order =
            || call.order.iter().map(|key| (self.expr(&key.value), key.descending)).collect();
        match &call.function {
            Aggregate::CountRows => "COUNT(*)".into(),
            Aggregate::Count => format!("COUNT({x})"),
            Aggregate::CountDistinct => format!("COUNT(DISTINCT {x})"),
            Aggregate::Sum => format!("SUM({x})"),
            Aggregate::Avg => format!("AVG({x})"),
            Aggregate::Min => format!("MIN({x})"),
            Aggregate::Max => format!("MAX({x})"),
            Aggregate::Spread { sample, root } => {
                format!(
                    "{}{}({x})",
                    if *root { "STDEV" } else { "VAR" },
                    if *sample { "" } else { "P" }
                )
            }
            Aggregate::Percentile { fraction, continuous, descending } => {
                let kind = if *continuous { "CONT" } else { "DISC" };
                ordered(format!("PERCENTILE_{kind}({fraction})"), vec![(x, *descending)])
            }
            Aggregate::Collect => format!("Collect({x})"),
            Aggregate::TopOne => ordered(format!("TopOne({x})"), order()),
            Aggregate::CollectTop(count) => ordered(format!("CollectTop({count}, {x})"), order()),
            Aggregate::Supplied(reducer) => format!("{}({x})", reducer.name()),
        }
    }
}

pub fn term(of: &Term, variables: &[Variable]) -> String {
    let all = |terms: &[Term]| terms.iter().map(|it| term(it, variables)).collect::<Vec<_>>();
    match of {
        Term::Variable(index) => variables[*index].name.to_string(),
        Term::Sequence(terms) => format!("({})", all(terms).join(" ")),
        Term::Choice(terms) => format!("({})", all(terms).join(" | ")),
        Term::Repeat(repeated, least, most) => {
            let times = match (least, most) {
                (0, None) => "*".into(),
                (1, None) => "+".into(),
                (0, Some(1)) => "?".into(),
                (least, None) => format!("{{{least},}}"),
                (least, Some(most)) => format!("{{{least},{most}}}"),
            };
            term(repeated, variables) + &times
        }
    }
}
