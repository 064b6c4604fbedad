//! The model behind `AnomalyDetection_SpikeAndDip` and `AnomalyDetection_ChangePoint`.
//!
//! A value's p-value comes from a Gaussian kernel density over the recent values. Change points
//! multiply a power martingale over the recent p-values. Invariant: equal models that are shown
//! equal values stay equal, on any machine.

use std::collections::VecDeque;
use std::f64::consts::SQRT_2;

use crate::data::{Record, Shape, Ticks, Timestamp, Value};

const LEAST_P_VALUE: f64 = 1e-8;
const LEAST_BANDWIDTH: f64 = 1e-6;
const MARTINGALE_POWER: f64 = 0.1;

/// What an anomaly function looks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detector {
    /// Which kind of anomaly.
    pub mode: Mode,
    /// From 1 to 100; higher flags fewer.
    pub confidence: f64,
    /// How many values are remembered, at least 1. Each new value is compared with them all.
    pub history: usize,
}

/// A kind of anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Short-lived high values.
    Spikes,
    /// Short-lived low values.
    Dips,
    /// Either.
    SpikesAndDips,
    /// A lasting change of level or trend.
    ChangePoint,
}

/// What is remembered of one key's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    values: VecDeque<(Timestamp, f64)>,
    /// How many values there have been, up to the size of the history.
    seen: usize,
    /// The logarithms of the martingale's latest factors.
    bets: VecDeque<f64>,
    /// How many more values belong to the change that was flagged last.
    quiet: usize,
}

impl Model {
    /// Judges `x`, giving `{IsAnomaly, Score}`, and then remembers it. Times must not fall.
    ///
    /// Values at least `duration` old are forgotten first. If that is all of them, the model is as
    /// new, so it may as well have been dropped.
    pub fn observe(
        &mut self,
        detector: &Detector,
        time: Timestamp,
        duration: Ticks,
        x: f64,
    ) -> Value {
        thread_local!(static FIELDS: Shape = ["IsAnomaly".into(), "Score".into()].into());
        while self.values.pop_front_if(|(then, _)| then.plus(duration) <= time).is_some() {}
        if self.values.is_empty() {
            *self = Model::default();
        }
        let above = self.share_above(x);
        let p = match detector.mode {
            Mode::Spikes => above,
            Mode::Dips => 1.0 - above,
            Mode::SpikesAndDips | Mode::ChangePoint => above.min(1.0 - above),
        }
        .clamp(LEAST_P_VALUE, 1.0 - LEAST_P_VALUE);
        let trained = self.seen >= detector.history;
        let threshold = 1.0 - detector.confidence / 100.0;
        let (flagged, score) = match detector.mode {
            Mode::ChangePoint => self.change(p, threshold, detector.history, trained),
            _ => (trained && p <= threshold, p),
        };
        self.seen = detector.history.min(self.seen + 1);
        remember(&mut self.values, (time, x), detector.history);
        Record::new(FIELDS.with(Clone::clone), [Value::Int(flagged.into()), score.into()]).into()
    }

    /// How much of the estimated density lies above `x`.
    fn share_above(&self, x: f64) -> f64 {
        if self.values.is_empty() {
            return 0.5;
        }
        // Huge values are scaled down, so that their squares stay finite.
        let huge = self.values.iter().any(|(_, value)| value.abs() > 1e150);
        let scale = if huge { 1e-160 } else { 1.0 };
        let values = || self.values.iter().map(|(_, value)| value * scale);
        let count = self.values.len() as f64;
        let mean = values().sum::<f64>() / count;
        let deviation = match self.values.len() {
            1 => scale,
            _ => {
                (values().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt()
            }
        };
        let bandwidth = (SQRT_2 * deviation).max(LEAST_BANDWIDTH * scale);
        let below: f64 = values().map(|value| libm::erf((x * scale - value) / bandwidth)).sum();
        0.5 - below / (2.0 * count)
    }

    /// Whether `p` completes a change, and the martingale's value.
    fn change(&mut self, p: f64, threshold: f64, history: usize, trained: bool) -> (bool, f64) {
        let bet = |p| libm::log(MARTINGALE_POWER) + (MARTINGALE_POWER - 1.0) * libm::log(p);
        remember(&mut self.bets, bet(p), history);
        // The first bet stands in for those not yet made.
        let unmade = (history - self.bets.len()) as f64 * self.bets.front().unwrap_or(&0.0);
        let total = unmade + self.bets.iter().sum::<f64>();
        let flagged = trained && self.quiet == 0 && total >= history as f64 * bet(threshold);
        self.quiet = if flagged { history } else { self.quiet }.saturating_sub(1);
        (flagged, libm::exp(total).min(f64::MAX))
    }
}

fn remember<T>(latest: &mut VecDeque<T>, item: T, most: usize) {
    latest.push_back(item);
    if latest.len() > most {
        latest.pop_front();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The flag and score of each value, at one value a tick.
    fn judge(mode: Mode, confidence: f64, values: &[f64]) -> Vec<(bool, f64)> {
        let (detector, mut model) = (Detector { mode, confidence, history: 20 }, Model::default());
        let verdict = |(tick, x): (i64, &f64)| {
            let record = model.observe(&detector, Timestamp(tick), 1000, *x);
            let Value::Float(score) = record.view().field("Score").to_value() else {
                panic!("{record:?} has no finite score")
            };
            (record.view().field("IsAnomaly").to_value() == Value::Int(1), score)
        };
        (0..).zip(values).map(verdict).collect()
    }

    fn flagged(mode: Mode, confidence: f64, values: &[f64]) -> Vec<usize> {
        let verdicts = judge(mode, confidence, values);
        (0..values.len()).filter(|at| verdicts[*at].0).collect()
    }

    fn steady(count: usize) -> Vec<f64> {
        [10.0, 11.0, 9.0].into_iter().cycle().take(count).collect()
    }

    #[test]
    fn spikes_and_dips_are_flagged_once_the_history_is_full() {
        let mut values = steady(100);
        (values[5], values[40], values[80]) = (50.0, 50.0, -30.0);
        assert_eq!(flagged(Mode::Spikes, 99.0, &values), [40]);
        assert_eq!(flagged(Mode::Dips, 99.0, &values), [80]);
        assert_eq!(flagged(Mode::SpikesAndDips, 99.0, &values), [40, 80]);
    }

    #[test]
    fn the_score_is_the_tail_of_the_density() {
        let verdicts = judge(Mode::Spikes, 95.0, &[3.0, 4.0]);
        assert_eq!(verdicts[0].1, 0.5);
        // The normal distribution's tail beyond one standard deviation.
        assert!((verdicts[1].1 - 0.158_655_253_931_457).abs() < 1e-12);
    }

    #[test]
    fn a_change_of_level_is_flagged_once() {
        let raised = steady(60).into_iter().map(|value| value + 30.0);
        let values: Vec<_> = steady(60).into_iter().chain(raised).collect();
        assert!(matches!(flagged(Mode::ChangePoint, 80.0, &values)[..], [60..80]));
    }

    #[test]
    fn scores_stay_finite_for_extreme_values() {
        let mut random = fastrand::Rng::with_seed(1);
        let extremes = [f64::MAX, f64::MIN, 0.0, 5e-324, 1e149, -1e151];
        let values: Vec<_> = (0..300).filter_map(|_| random.choice(extremes)).collect();
        for mode in [Mode::Spikes, Mode::ChangePoint] {
            assert!(judge(mode, 100.0, &values).iter().all(|(flag, score)| !flag && *score >= 0.0));
        }
    }

    #[test]
    fn a_model_whose_values_have_expired_is_as_new() {
        let detector = Detector { mode: Mode::ChangePoint, confidence: 50.0, history: 3 };
        let (mut old, mut new) = (Model::default(), Model::default());
        for tick in 0..=10 {
            old.observe(&detector, Timestamp(tick), 5, (tick * tick) as f64);
        }
        let verdicts = [&mut old, &mut new].map(|m| m.observe(&detector, Timestamp(15), 5, 1.0));
        assert_eq!((&verdicts[0], old), (&verdicts[1], new));
    }
}
