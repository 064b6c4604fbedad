//! The grammar of `FROM`: sources, joins and `APPLY`.

use super::Parser;
use crate::diagnostic::{Code, Diagnostic};
use crate::saql::ast::{Apply, From, Join, Link, Rows, Source, Timing};
use crate::saql::lexer::Kind;
use crate::saql::{Result, limits};

impl Parser {
    pub(super) fn from(&mut self) -> Result<From> {
        let mut from = self.operand()?;
        while let Some(link) = self.link()? {
            from.links.push(link);
        }
        if self.sees(",") {
            return Err(Diagnostic::error(
                Code::Unsupported,
                "FROM does not take a list of sources",
            )
            .at(self.peek().span, "")
            .hint("write `a JOIN b ON a.key = b.key AND DATEDIFF(second, a, b) BETWEEN 0 AND 5`"));
        }
        Ok(from)
    }

    /// A source, or a join in brackets.
    fn operand(&mut self) -> Result<From> {
        if self.sees("(") && !self.sees_bracketed_query() {
            return self.bracketed(Self::from);
        }
        Ok(From { first: self.source()?, links: vec![] })
    }

    /// Tells `((SELECT ...) UNION ...)` from `((SELECT ...) a JOIN ...)`.
    fn sees_bracketed_query(&self) -> bool {
        let opened =
            (0..=limits::QUERY_DEPTH).take_while(|&count| self.ahead(count).is("(")).count();
        let (mut depth, mut least) = (opened, opened);
        let mut rest = self.tokens.windows(2).skip(self.at + opened);
        while let (2.., Some([token, next])) = (least, rest.next()) {
            depth = depth + usize::from(token.is("(")) - usize::from(token.is(")"));
            if depth < least && !next.is(")") && !next.is("UNION") {
                return false;
            }
            least = least.min(depth);
        }
        self.ahead(opened).is("SELECT")
    }

    fn source(&mut self) -> Result<Box<Source>> {
        let start = self.peek().span;
        let rows = match self.sees("(") {
            true => Rows::Query(self.bracketed(Self::query)?),
            false => Rows::Named(self.name("the name of an input or a step")?),
        };
        let span = self.since(start);
        let mut source =
            Source { rows, alias: self.alias()?, timing: None, partition: vec![], span };
        loop {
            if source.timing.is_none() && self.eat("TIMESTAMP BY") {
                source.timing = Some(self.timing()?);
            } else if source.partition.is_empty() && self.sees("PARTITION BY") {
                source.partition = self.exprs_after("PARTITION BY")?;
                // A count of shards has no effect on results.
                if self.ahead(1).kind == Kind::Number && self.eat("INTO") {
                    self.take();
                }
            } else if source.alias.is_none() && self.sees("AS") {
                source.alias = self.alias()?;
            } else {
                return Ok(Box::new(source));
            }
        }
    }

    fn timing(&mut self) -> Result<Timing> {
        self.in_timing = true;
        let time = self.expr()?;
        self.in_timing = false;
        Ok(Timing { time, substreams: self.exprs_after("OVER")? })
    }

    fn link(&mut self) -> Result<Option<Link>> {
        Ok(Some(if self.eat("JOIN") || self.eat("INNER JOIN") {
            Link::Join(self.join(false)?)
        } else if self.eat("LEFT JOIN") || self.eat("LEFT OUTER JOIN") {
            Link::Join(self.join(true)?)
        } else if self.eat("CROSS APPLY") {
            Link::Apply(self.apply(false)?)
        } else if self.eat("OUTER APPLY") {
            Link::Apply(self.apply(true)?)
        } else {
            return Ok(None);
        }))
    }

    fn join(&mut self, outer: bool) -> Result<Join> {
        let right = self.operand()?;
        self.expect("ON")?;
        Ok(Join { outer, right, on: self.expr()? })
    }

    fn apply(&mut self, outer: bool) -> Result<Apply> {
        let of_record = self.eat("GetRecordProperties");
        if !of_record && !self.eat("GetArrayElements") {
            return Err(self.unexpected("`GetArrayElements` or `GetRecordProperties`"));
        }
        self.expect("(")?;
        let value = self.expr()?;
        self.expect(")")?;
        let unnamed = "name the parts, as in `CROSS APPLY GetArrayElements(list) AS part`";
        let alias = self.alias()?.ok_or_else(|| self.unexpected("an alias").hint(unnamed))?;
        Ok(Apply { outer, of_record, value, alias })
    }
}
