//! The grammar of expressions, by precedence climbing. A condition is an expression like any other.

use super::Parser;
use crate::data::{Type, Value};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::expr::functions::takes_date_part;
use crate::expr::{Arithmetic, Comparison, Unary};
use crate::saql::ast::{Call, Case, Duration, Expr, Form, Ident, Over};
use crate::saql::lexer::Kind;
use crate::saql::{Result, limits};

/// How tightly an operator holds its operands, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Any,
    Or,
    And,
    Not,
    Predicate,
    Sum,
    Product,
}

#[derive(Clone, Copy)]
enum Infix {
    Or,
    And,
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Between,
    In,
    Like,
    IsNull,
}

const INFIX: &[(&str, Level, Infix)] = &[
    ("OR", Level::Or, Infix::Or),
    ("AND", Level::And, Infix::And),
    ("=", Level::Predicate, Infix::Compare(Comparison::Equal)),
    ("<>", Level::Predicate, Infix::Compare(Comparison::NotEqual)),
    ("!=", Level::Predicate, Infix::Compare(Comparison::NotEqual)),
    ("<", Level::Predicate, Infix::Compare(Comparison::Less)),
    ("<=", Level::Predicate, Infix::Compare(Comparison::LessOrEqual)),
    ("!>", Level::Predicate, Infix::Compare(Comparison::LessOrEqual)),
    (">", Level::Predicate, Infix::Compare(Comparison::Greater)),
    (">=", Level::Predicate, Infix::Compare(Comparison::GreaterOrEqual)),
    ("!<", Level::Predicate, Infix::Compare(Comparison::GreaterOrEqual)),
    ("BETWEEN", Level::Predicate, Infix::Between),
    ("NOT BETWEEN", Level::Predicate, Infix::Between),
    ("IN", Level::Predicate, Infix::In),
    ("NOT IN", Level::Predicate, Infix::In),
    ("LIKE", Level::Predicate, Infix::Like),
    ("NOT LIKE", Level::Predicate, Infix::Like),
    ("IS NOT", Level::Predicate, Infix::IsNull),
    ("IS", Level::Predicate, Infix::IsNull),
    ("+", Level::Sum, Infix::Arithmetic(Arithmetic::Add)),
    ("-", Level::Sum, Infix::Arithmetic(Arithmetic::Subtract)),
    ("&", Level::Sum, Infix::Arithmetic(Arithmetic::BitAnd)),
    ("|", Level::Sum, Infix::Arithmetic(Arithmetic::BitOr)),
    ("^", Level::Sum, Infix::Arithmetic(Arithmetic::BitXor)),
    ("*", Level::Product, Infix::Arithmetic(Arithmetic::Multiply)),
    ("/", Level::Product, Infix::Arithmetic(Arithmetic::Divide)),
    ("%", Level::Product, Infix::Arithmetic(Arithmetic::Remainder)),
];

const PREFIX: &[(&str, Level, Unary)] = &[
    ("NOT", Level::Not, Unary::Not),
    ("-", Level::Product, Unary::Negate),
    ("+", Level::Product, Unary::Number),
    ("~", Level::Product, Unary::Complement),
];

impl Parser {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.above(Level::Any)
    }

    /// An item of a select list, or an argument.
    pub(super) fn expr_or_star(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        if self.eat("*") { self.node(Form::Star(None), start) } else { self.expr() }
    }

    /// An expression whose operators all hold more tightly than `floor`.
    fn above(&mut self, floor: Level) -> Result<Expr> {
        let start = self.peek().span;
        self.expression_depth += 1;
        check_depth(self.expression_depth, start)?;
        let mut left = self.prefixed()?;
        while let Some(&(phrase, level, infix)) = self.infix().filter(|it| it.1 > floor) {
            self.eat(phrase);
            left = self.operation(left, level, infix).and_then(|form| self.node(form, start))?;
            if phrase.contains("NOT") {
                left = self.node(Form::Unary(Unary::Not, Box::new(left)), start)?;
            }
        }
        self.expression_depth -= 1;
        Ok(left)
    }

    fn infix(&self) -> Option<&'static (&'static str, Level, Infix)> {
        let ends_item = self.sees(",") || self.sees(")");
        if ends_item { None } else { INFIX.iter().find(|(phrase, ..)| self.sees(phrase)) }
    }

    /// The expression of this form, which runs from `start` to the last token taken.
    fn node(&self, form: Form, start: Span) -> Result<Expr> {
        let height = match &form {
            Form::Path(path) => path.len(),
            _ => 1 + form.children().iter().map(|child| child.height).max().unwrap_or(0),
        };
        check_depth(height, self.previous().span)?;
        Ok(Expr { form, span: self.since(start), height })
    }

    fn operation(&mut self, left: Expr, level: Level, infix: Infix) -> Result<Form> {
        match infix {
            Infix::Or => self.chain(left, "OR", level).map(Form::Or),
            Infix::And => self.chain(left, "AND", level).map(Form::And),
            Infix::Compare(op) => self.pair(left, level).map(|pair| Form::Compare(op, pair)),
            Infix::Arithmetic(op) => self.pair(left, level).map(|pair| Form::Arithmetic(op, pair)),
            Infix::Like => self.pair(left, level).map(Form::Like),
            Infix::Between => self.between(left),
            Infix::In => self.in_list(left),
            Infix::IsNull => self.expect("NULL").map(|()| Form::Unary(Unary::IsNull, left.into())),
        }
    }

    fn pair(&mut self, left: Expr, level: Level) -> Result<Box<[Expr; 2]>> {
        self.above(level).map(|right| Box::new([left, right]))
    }

    fn chain(&mut self, first: Expr, word: &str, level: Level) -> Result<Vec<Expr>> {
        let mut all = self.list(word, |parser| parser.above(level))?;
        all.insert(0, first);
        Ok(all)
    }

    fn between(&mut self, subject: Expr) -> Result<Form> {
        let low = self.above(Level::Predicate)?;
        self.expect("AND")?;
        Ok(Form::Between(Box::new([subject, low, self.above(Level::Predicate)?])))
    }

    fn in_list(&mut self, subject: Expr) -> Result<Form> {
        self.open_bracket()?;
        let list = self.list(",", Self::expr)?;
        self.expect(")")?;
        Ok(Form::In(Box::new(subject), list))
    }

    fn open_bracket(&mut self) -> Result<()> {
        if self.sees("( SELECT") {
            return Err(Diagnostic::error(
                Code::Unsupported,
                "a subquery cannot stand for a value",
            )
            .at(self.ahead(1).span, "")
            .hint("make it a WITH step, and JOIN that"));
        }
        self.expect("(")
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let negative_number = self.sees("-") && self.ahead(1).kind == Kind::Number;
        let prefix = PREFIX.iter().find(|(word, ..)| !negative_number && self.eat(word));
        let form = match prefix {
            Some(&(_, level, op)) => self.above(level).map(|it| Form::Unary(op, Box::new(it))),
            None => self.primary(),
        };
        form.and_then(|form| self.with_fields(form, start))
    }

    /// The expression of this form, with any `.field` and `.*` that follow.
    fn with_fields(&mut self, form: Form, start: Span) -> Result<Expr> {
        let mut value = self.node(form, start)?;
        while self.eat(".") {
            if self.eat("*") {
                return self.node(Form::Star(Some(Box::new(value))), start);
            }
            let name = self.field_name()?;
            value = self.node(Form::Field(Box::new(value), name), start)?;
        }
        let next = self.peek();
        let touches = next.kind == Kind::Bracketed && next.span.start == value.span.end;
        if touches && (next.text.parse::<u64>().is_ok() || next.text.starts_with(['\'', '"'])) {
            return Err(Diagnostic::error(Code::Unsupported, "indexing is not supported")
                .at(next.span, "")
                .hint("write GetArrayElement(array, index), or record.[field]"));
        }
        Ok(value)
    }

    fn field_name(&mut self) -> Result<Ident> {
        if self.peek().is_name() { Ok(self.take()) } else { Err(self.unexpected("a field's name")) }
    }

    fn primary(&mut self) -> Result<Form> {
        let kind = self.peek().kind;
        match kind {
            Kind::String => Ok(Form::Literal(Value::Text(self.take().name))),
            _ if kind == Kind::Number || self.sees("-") => self.number(),
            _ if self.sees("(") => self.in_brackets(),
            _ if self.eat("NULL") => Ok(Form::Literal(Value::Null)),
            _ if self.eat("TRUE") => Ok(Form::Literal(Value::Bit(true))),
            _ if self.eat("FALSE") => Ok(Form::Literal(Value::Bit(false))),
            _ if self.eat("CASE") => self.case(),
            _ if self.sees("CAST (") => self.cast(Unary::Cast),
            _ if self.sees("TRY_CAST (") => self.cast(Unary::TryCast),
            _ if self.eat("System . Timestamp") => {
                self.eat("( )");
                Ok(Form::Timestamp)
            }
            _ if self.eat("System . Window ( )") => Ok(Form::Window),
            _ if self.sees_name() && self.absent().is_none() => self.path_or_call(),
            _ => Err(self.unexpected("an expression")),
        }
    }

    fn in_brackets(&mut self) -> Result<Form> {
        self.open_bracket()?;
        let inside = self.expr()?;
        self.expect(")")?;
        Ok(inside.form)
    }

    /// The sign is read with the digits, or the least bigint could not be written.
    fn number(&mut self) -> Result<Form> {
        let start = self.peek().span;
        let text = format!("{}{}", if self.eat("-") { "-" } else { "" }, self.take().name);
        let (value, kind) = match text.contains(['.', 'e', 'E']) {
            true => (Value::from(text.parse::<f64>().ok()), "float"),
            false => (Value::from(text.parse::<i64>().ok()), "bigint"),
        };
        if value.is_null() {
            return Err(Diagnostic::error(Code::Limit, format!("this does not fit in a {kind}"))
                .at(self.since(start), "")
                .hint("a bigint has 64 bits; a float, written with a `.`, goes up to 1.7e308"));
        }
        Ok(Form::Literal(value))
    }

    fn case(&mut self) -> Result<Form> {
        let subject = (!self.sees("WHEN")).then(|| self.expr()).transpose()?;
        self.expect("WHEN")?;
        let arms = self.list("WHEN", |parser| {
            let condition = parser.expr()?;
            parser.expect("THEN")?;
            Ok([condition, parser.expr()?])
        })?;
        let otherwise = self.after("ELSE", Self::expr)?;
        self.expect("END")?;
        Ok(Form::Case(Box::new(Case { subject, arms, otherwise })))
    }

    fn cast(&mut self, how: fn(Type) -> Unary) -> Result<Form> {
        let word = self.take();
        self.expect("(")?;
        let value = self.expr()?;
        self.expect("AS")?;
        let to = self.type_name()?;
        self.expect(")")?;
        Ok(Form::Cast(word, how(to), Box::new(value)))
    }

    fn path_or_call(&mut self) -> Result<Form> {
        let mut path = vec![self.take()];
        while self.ahead(1).is_name() && self.eat(".") {
            path.push(self.take());
        }
        // A bracketed SELECT after a name begins the next statement.
        if self.sees("( SELECT") || !self.sees("(") {
            return Ok(Form::Path(path));
        }
        match &path[..] {
            [name] => self.call(None, name),
            [prefix, name] => self.call(Some(prefix), name),
            _ => {
                Err(self.unexpected("an operator").hint("call a function as `name` or `udf.name`"))
            }
        }
    }

    fn call(&mut self, prefix: Option<&Ident>, name: &Ident) -> Result<Form> {
        self.expect("(")?;
        let distinct = self.quantifier();
        let arguments = if self.sees(")") { vec![] } else { self.list(",", Self::expr_or_star)? };
        self.finish_call(prefix.cloned(), name.clone(), distinct, arguments)
    }

    /// Kept apart from [`Self::call`], whose stack frame is there once for each level of nesting.
    fn finish_call(
        &mut self,
        prefix: Option<Ident>,
        name: Ident,
        distinct: bool,
        mut arguments: Vec<Expr>,
    ) -> Result<Form> {
        self.expect(")")?;
        let names_unit = prefix.is_none() && (takes_date_part(&name.name) || name.is("ISFIRST"));
        if let Some(first) = arguments.first_mut().filter(|_| names_unit)
            && let Some(unit) = first.as_name()
        {
            first.form = Form::Literal(Value::Text(unit.name.clone()));
        }
        let over =
            if !self.in_timing && self.sees("OVER") { self.over()? } else { Over::default() };
        Ok(Form::Call(Box::new(Call { prefix, name, distinct, arguments, over })))
    }

    fn over(&mut self) -> Result<Over> {
        let start = self.take().span;
        // The frames of an OVER take about as much stack as those of a subquery.
        let mut over = self.bracketed(Self::over_clauses)?;
        over.span = Some(self.since(start));
        Ok(over)
    }

    fn over_clauses(&mut self) -> Result<Over> {
        let mut over = Over::default();
        loop {
            if over.partition.is_empty() && self.sees("PARTITION BY") {
                over.partition = self.exprs_after("PARTITION BY")?;
            } else if over.order.is_empty() && self.eat("ORDER BY") {
                over.order =
                    self.list(",", |it| Ok((it.expr()?, !it.eat("ASC") && it.eat("DESC"))))?;
            } else if over.limit.is_none() && self.eat("LIMIT DURATION") {
                over.limit = Some(self.duration()?);
            } else if over.when.is_none() && self.eat("WHEN") {
                over.when = Some(self.expr()?);
            } else if self.sees(")") {
                return Ok(over);
            } else {
                return Err(self.unexpected("PARTITION BY, ORDER BY, LIMIT DURATION, WHEN or `)`"));
            }
        }
    }

    pub(super) fn duration(&mut self) -> Result<Duration> {
        self.expect("(")?;
        let unit = self.expr()?;
        self.expect(",")?;
        let count = self.expr()?;
        self.expect(")")?;
        Ok(Duration { unit, count })
    }
}

fn check_depth(depth: usize, span: Span) -> Result<()> {
    limits::check(depth, limits::EXPRESSION_DEPTH, "levels in an expression", span)
        .map_err(|error| error.hint("compute a part of it in an earlier WITH step"))
}
