//! The expressions of an ARM template, evaluated without Azure.
//!
//! Invariant: the value of a secure parameter is never read. It, and whatever only Azure can work
//! out, becomes a placeholder such as `⟨name⟩`, which matters only if it reaches the job.

use serde_json::Value as Json;

use super::files::{Fields, spell};

/// How deeply values, calls and variables may nest. A variable that names itself passes this.
const DEEPEST: usize = 200;
/// How many bytes the expressions of one template may read and make. Azure's own limit is 4 MB.
const BUDGET: usize = 64 << 20;

/// The first placeholder in `text`.
pub fn placeholder_in(text: &str) -> Option<&str> {
    let rest = &text[text.find('⟨')?..];
    Some(&rest[..rest.find('⟩')? + '⟩'.len_utf8()])
}

fn placeholder(name: &str) -> Json {
    format!("⟨{name}⟩").into()
}

/// A limit that the template passed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Excess {
    #[error("its expressions nest more than {DEEPEST} deep, or refer to themselves")]
    Depth,
    #[error("its expressions grow to more than {} MiB", BUDGET >> 20)]
    Size,
}

/// A template, and the contents of its parameters file.
pub struct Evaluator<'a> {
    template: &'a Json,
    parameters: &'a Json,
    depth: usize,
    spent: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(template: &'a Json, parameters: &'a Json) -> Evaluator<'a> {
        Evaluator { template, parameters, depth: 0, spent: 0 }
    }

    /// A copy of `value` with every expression in it replaced by its result.
    pub fn expand(&mut self, value: &Json) -> Result<Json, Excess> {
        self.nested(|this| match value {
            Json::String(text) => this.expand_text(text),
            Json::Array(items) => items.iter().map(|item| this.expand(item)).collect(),
            Json::Object(members) => members
                .iter()
                .map(|(key, member)| {
                    this.spend(key.len()).and(this.expand(member)).map(|v| (key, v))
                })
                .collect(),
            other => Ok(other.clone()),
        })
    }

    fn expand_text(&mut self, text: &str) -> Result<Json, Excess> {
        self.spend(text.len())?;
        let Some(inside) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) else {
            return Ok(text.into());
        };
        if inside.starts_with('[') {
            return Ok(text[1..].into());
        }
        let mut rest = Cursor(inside);
        let value = self.expression(&mut rest)?.filter(|_| rest.0.trim().is_empty());
        Ok(value.unwrap_or_else(|| placeholder("a malformed expression")))
    }

    fn nested<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Excess>,
    ) -> Result<T, Excess> {
        self.spend(size_of::<Json>())?;
        if self.depth == DEEPEST {
            return Err(Excess::Depth);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Excess> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > BUDGET { Err(Excess::Size) } else { Ok(()) }
    }

    /// Reads and evaluates a term and the members taken from it. `None` if the text is malformed.
    fn expression(&mut self, rest: &mut Cursor<'_>) -> Result<Option<Json>, Excess> {
        let Some(mut value) = self.nested(|this| this.term(rest))? else { return Ok(None) };
        loop {
            let key = if rest.eat('.') {
                rest.word().into()
            } else if rest.eat('[') {
                let key = self.nested(|this| this.expression(rest))?;
                let Some(key) = key.filter(|_| rest.eat(']')) else { return Ok(None) };
                key
            } else {
                return Ok(Some(value));
            };
            value = member(value, &key);
        }
    }

    fn term(&mut self, rest: &mut Cursor<'_>) -> Result<Option<Json>, Excess> {
        if rest.eat('\'') {
            return Ok(rest.quoted().map(Json::from));
        }
        let word = rest.word();
        if !rest.eat('(') {
            return Ok(word.parse::<i64>().ok().map(Json::from));
        }
        let mut arguments = Vec::new();
        while !rest.eat(')') {
            let Some(argument) = self.expression(rest)? else { return Ok(None) };
            arguments.push(argument);
            rest.eat(',');
        }
        self.call(word, &arguments).map(Some)
    }

    fn call(&mut self, name: &str, arguments: &[Json]) -> Result<Json, Excess> {
        use Json::{Bool, Null, String as Text};
        let unknown = arguments.iter().find_map(|value| placeholder_in(value.as_str()?));
        Ok(match (name.to_ascii_lowercase().as_str(), arguments) {
            ("parameters", [Text(name)]) => self.parameter(name)?,
            ("variables", [Text(name)]) => match self.template.field("variables").field(name) {
                Null => placeholder(name),
                variable => self.expand(variable)?,
            },
            ("if", [Bool(test), yes, no]) => if *test { yes } else { no }.clone(),
            ("concat", [Json::Array(_), ..]) => {
                arguments.iter().filter_map(Json::as_array).flatten().cloned().collect()
            }
            ("concat", _) => arguments.iter().map(spell).collect::<String>().into(),
            ("createarray", _) => arguments.into(),
            ("format", [Text(pattern), values @ ..]) => self.format(pattern, values)?.into(),
            ("replace", [Text(text), Text(old), Text(new)]) => {
                self.spend(text.matches(old.as_str()).count().saturating_mul(new.len()))?;
                text.replace(old.as_str(), new).into()
            }
            ("tolower", [Text(text)]) => text.to_lowercase().into(),
            ("toupper", [Text(text)]) => text.to_uppercase().into(),
            // The rest would give a confident, wrong answer about a placeholder.
            _ if unknown.is_some() => unknown.into(),
            ("string", [value]) => {
                let text = spell(value);
                self.spend(text.len())?;
                text.into()
            }
            ("json" | "int" | "bool", [value]) => serde_json::from_str(&spell(value))
                .unwrap_or_else(|_| placeholder(&format!("{name}()"))),
            ("equals", [one, other]) => Bool(one == other),
            ("empty", [value]) => Bool(["null", "", "[]", "{}"].contains(&spell(value).as_str())),
            ("not", [Bool(test)]) => Bool(!test),
            ("and", _) => Bool(arguments.iter().all(|test| *test == true)),
            ("or", _) => Bool(arguments.iter().any(|test| *test == true)),
            ("coalesce", _) => arguments.iter().find(|it| !it.is_null()).cloned().unwrap_or(Null),
            ("true", []) => Bool(true),
            ("false", []) => Bool(false),
            ("null", []) => Null,
            _ => placeholder(&format!("{name}()")),
        })
    }

    fn parameter(&mut self, name: &str) -> Result<Json, Excess> {
        let declared = self.template.field("parameters").field(name);
        let given = self.parameters.field("parameters").field(name);
        let is_secret = declared.is("type", "securestring")
            || declared.is("type", "secureobject")
            || !given.field("reference").is_null();
        match (given.field("value"), declared.field("defaultValue")) {
            _ if is_secret => Ok(placeholder(name)),
            (Json::Null, Json::Null) => Ok(placeholder(name)),
            (Json::Null, default) => self.expand(default),
            (value, _) => self.spend(value.to_string().len()).map(|()| value.clone()),
        }
    }

    /// Fills in `{0}`, `{1}` and so on. Doubled braces stand for themselves.
    fn format(&mut self, pattern: &str, values: &[Json]) -> Result<String, Excess> {
        let (mut text, mut rest) = (String::new(), pattern);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            text.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                text.push_str(brace);
                rest = after;
                continue;
            }
            let (index, after) = after.split_once('}').unwrap_or((after, ""));
            let value = index.parse::<usize>().ok().and_then(|index| values.get(index));
            let value = spell(value.unwrap_or(&placeholder("format()")));
            self.spend(value.len())?;
            text.push_str(&value);
            rest = after;
        }
        Ok(text + rest)
    }
}

/// A member of an object or array. Any member of a placeholder is that placeholder.
fn member(value: Json, key: &Json) -> Json {
    let found = match (&value, key) {
        (Json::String(_), _) => return value,
        (Json::Object(_), Json::String(name)) => Some(value.field(name)),
        _ => key.as_u64().and_then(|index| value.get(usize::try_from(index).ok()?)),
    };
    found.cloned().unwrap_or_else(|| placeholder(&spell(key)))
}

/// The text of an expression that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        self.0 = text.trim_start_matches(|c: char| c.is_alphanumeric() || "_-$".contains(c));
        &text[..text.len() - self.0.len()]
    }

    /// The rest of a string whose opening quote has been read.
    fn quoted(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.0.split_once('\'')?;
            text.push_str(part);
            self.0 = rest.strip_prefix('\'').unwrap_or(rest);
            if !rest.starts_with('\'') {
                return Some(text);
            }
            text.push('\'');
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(text: &str) -> Result<Json, Excess> {
        let mut template = json!({
            "parameters": {
                "given": {"defaultValue": "unused"},
                "Limits": {"defaultValue": {"high": "[int('7')]", "all": [1, 2]}},
                "key": {"type": "secureString", "defaultValue": "hunter2"},
            },
            "variables": {"loop": "[variables('loop')]", "v0": "0123456789"},
        });
        for n in 0..40 {
            let twice = format!("[concat(variables('v{n}'), variables('v{n}'))]");
            template["variables"][format!("v{}", n + 1)] = twice.into();
        }
        let parameters = json!({"parameters": {"given": {"value": "[as is]"}}});
        Evaluator::new(&template, &parameters).expand(&text.into())
    }

    #[test]
    fn expressions_give_what_azure_would() {
        for (text, value) in [
            ("[[not one]", json!("[not one]")),
            ("[parameters('given')]", json!("[as is]")),
            ("[concat('it''s ', parameters('limits').high)]", json!("it's 7")),
            ("[parameters('limits')['all'][1]]", json!(2)),
            ("[if(equals('', ''), json('null'), 1)]", json!(null)),
            ("[format('{{{1}}}/{0}', 'a', -2)]", json!("{-2}/a")),
        ] {
            assert_eq!(evaluate(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn secrets_and_what_only_azure_knows_become_placeholders() {
        for (text, value) in [
            ("[concat('k=', parameters('key'))]", "k=⟨key⟩"),
            ("[resourceGroup().location]", "⟨resourceGroup()⟩"),
            ("[if(equals(parameters('absent'), ''), 1, 2)]", "⟨absent⟩"),
            ("[concat('open]", "⟨a malformed expression⟩"),
        ] {
            assert_eq!(evaluate(text), Ok(value.into()), "{text}");
        }
    }

    #[test]
    fn runaway_expressions_meet_a_limit() {
        assert_eq!(evaluate("[variables('loop')]"), Err(Excess::Depth));
        assert_eq!(evaluate(&format!("[{}]", "not(".repeat(100_000))), Err(Excess::Depth));
        assert_eq!(evaluate("[variables('v40')]"), Err(Excess::Size));
    }
}
