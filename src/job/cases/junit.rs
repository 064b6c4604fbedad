//! The JUnit XML that CI services read.

use super::Outcome;

/// A report of one suite that holds all of `outcomes`.
pub fn junit(outcomes: &[Outcome]) -> String {
    let failures = outcomes.iter().filter(|outcome| outcome.result.is_err()).count();
    let seconds: f64 = outcomes.iter().map(|outcome| outcome.took.as_secs_f64()).sum();
    let totals = format!(r#"tests="{}" failures="{failures}" time="{seconds:.3}""#, outcomes.len());
    let cases: String = outcomes.iter().map(test_case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  \
         <testsuite name=\"freshet\" {totals}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn test_case(Outcome { name, took, result }: &Outcome) -> String {
    let (name, seconds) = (escape(name), took.as_secs_f64());
    let start = format!(r#"    <testcase classname="freshet" name="{name}" time="{seconds:.3}""#);
    let Err(failure) = result else { return format!("{start}/>\n") };
    let (message, text) = (escape(failure.lines().next().unwrap_or_default()), escape(failure));
    format!("{start}>\n      <failure message=\"{message}\">{text}</failure>\n    </testcase>\n")
}

fn escape(text: &str) -> String {
    // XML 1.0 has no way at all to write these.
    let is_forbidden =
        |c| matches!(c, '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}') && !"\t\n".contains(c);
    text.replace(is_forbidden, "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
