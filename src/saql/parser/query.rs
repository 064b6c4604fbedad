//! The grammar of scripts, tables and `SELECT`.

use super::Parser;
use crate::data::Type;
use crate::diagnostic::{Code, Diagnostic};
use crate::saql::Result;
use crate::saql::ast::{Expr, Form, Item, Part, Query, Script, Select, Table};
use crate::saql::lexer::Kind;

/// The types of other dialects, under the one to write instead.
const FOREIGN_TYPES: &[(Type, &str)] = &[
    (Type::Int, "int integer smallint tinyint long"),
    (Type::Float, "double real decimal numeric number money"),
    (Type::Text, "varchar char nchar string text"),
    (Type::Time, "date time timestamp datetime2 datetimeoffset"),
    (Type::Bit, "bool boolean"),
];

impl Parser {
    pub(super) fn script(&mut self) -> Result<Script> {
        let mut script = Script::default();
        while self.peek().kind != Kind::End {
            if self.eat("CREATE TABLE") {
                script.tables.push(self.table()?);
            } else if self.eat("WITH") {
                script.parts.extend(self.list(",", Self::step)?);
            } else if self.sees("SELECT") || self.sees("(") {
                script.parts.push(Part::Statement(self.query()?));
            } else if !self.eat(";") {
                return Err(self.stray(&script));
            }
        }
        Ok(script)
    }

    fn stray(&self, script: &Script) -> Diagnostic {
        match script.parts.last() {
            Some(Part::Step(..)) if self.ahead(1).is("AS") => {
                self.unexpected("`,` or `SELECT`").hint("put a comma between the steps of a WITH")
            }
            Some(Part::Statement(_)) => self.unexpected("a clause or the next statement"),
            _ => self.unexpected("`SELECT`"),
        }
    }

    fn table(&mut self) -> Result<Table> {
        let name = self.name("the name of an input")?;
        let column = |parser: &mut Self| match parser.peek().is_name() {
            true => Ok((parser.take(), parser.type_name()?)),
            false => Err(parser.unexpected("the name of a column")),
        };
        Ok(Table { name, columns: self.bracketed(|parser| parser.list(",", column))? })
    }

    pub(super) fn type_name(&mut self) -> Result<Type> {
        let word = self.name("a type")?;
        if word.is("nvarchar") {
            if self.sees("(") && !self.eat("( max )") {
                return Err(Diagnostic::error(Code::Unsupported, "text has no fixed length")
                    .at(self.ahead(1).span, "")
                    .hint("write nvarchar(max)"));
            }
            return Ok(Type::Text);
        }
        Type::named(&word.name).ok_or_else(|| {
            let ours = FOREIGN_TYPES.iter().find(|(_, all)| all.split(' ').any(|it| word.is(it)));
            let all = "the types are bigint, float, nvarchar(max), datetime, bit, record and array";
            Diagnostic::error(Code::Name, format!("there is no type `{}`", word.name))
                .at(word.span, "")
                .hint(ours.map_or(all.into(), |(ours, _)| format!("write {}", ours.name())))
        })
    }

    fn step(&mut self) -> Result<Part> {
        let name = self.name("the name of a step")?;
        self.expect("AS")?;
        Ok(Part::Step(name, self.bracketed(Self::query)?))
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        let mut branches = Vec::new();
        loop {
            match self.sees("(") {
                true => branches.extend(self.bracketed(Self::query)?),
                false => branches.push(self.select()?),
            }
            if !self.eat("UNION ALL") && !self.eat("UNION") {
                return Ok(branches);
            }
        }
    }

    fn select(&mut self) -> Result<Select> {
        let span = self.peek().span;
        self.expect("SELECT")?;
        let distinct = self.quantifier();
        let items = self.list(",", Self::item)?;
        let into = self.after("INTO", |parser| parser.name("the name of an output"))?;
        self.expect("FROM")?;
        Ok(Select {
            span,
            distinct,
            items,
            into,
            from: self.from()?,
            pattern: self.after("MATCH_RECOGNIZE", Self::match_recognize)?,
            filter: self.after("WHERE", Self::expr)?,
            groups: self.exprs_after("GROUP BY")?,
            having: self.after("HAVING", Self::expr)?,
        })
    }

    /// Reads `ALL`, `DISTINCT` or neither, and tells whether it was `DISTINCT`.
    pub(super) fn quantifier(&mut self) -> bool {
        let is_column = [",", ")", ".", "AS", "FROM", "INTO"].iter().any(|it| self.ahead(1).is(it));
        (is_column || !self.eat("ALL")) && self.eat("DISTINCT")
    }

    pub(super) fn item(&mut self) -> Result<Item> {
        if (self.sees_name() || self.peek().kind == Kind::String) && self.ahead(1).is("=") {
            let alias = Some(self.take());
            self.expect("=")?;
            return Ok(Item { value: self.expr()?, alias });
        }
        let value = self.expr_or_star()?;
        let alias = if matches!(value.form, Form::Star(_)) { None } else { self.alias()? };
        Ok(Item { value, alias })
    }

    /// The list after `phrase`, or an empty one if that does not come next.
    pub(super) fn exprs_after(&mut self, phrase: &str) -> Result<Vec<Expr>> {
        Ok(self.after(phrase, |parser| parser.list(",", Self::expr))?.unwrap_or_default())
    }
}
