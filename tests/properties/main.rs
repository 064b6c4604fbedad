//! Seeded queries and events, on which the engine must agree with a slow reference evaluator.
//!
//! Each seed picks a query, its events, a number of workers and a [`case::Mode`]. `FRESHET_SEEDS=50`
//! tries fifty times as many; `FRESHET_SEED=7` tries only the one that a failure named.

mod case;
mod compare;
mod files;
mod generate;
mod library;
mod reference;

use generate::{Operator, Script};

macro_rules! alone {
    ($($test:ident: $operator:ident * $cases:literal,)*) => {$(
        #[test]
        fn $test() {
            case::check($cases, |rng| Script::alone(rng, Operator::$operator));
        }
    )*};
}

alone! {
    filters_and_expressions: Select * 60,
    apply: Apply * 30,
    unions: Union * 20,
    reference_joins: Lookup * 40,
    tumbling_and_hopping_windows: Hopping * 80,
    sliding_windows: Sliding * 40,
    session_windows: Session * 60,
    snapshot_windows_and_distinct: Snapshot * 30,
    stream_joins: Join * 80,
    chains_of_joins: Chain * 40,
    analytic_functions: Analytic * 80,
    anomaly_functions: Anomaly * 20,
    patterns: Pattern * 50,
}

#[test]
fn compositions() {
    case::check(200, Script::composed);
}
