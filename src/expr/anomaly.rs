//! The model behind `AnomalyDetection_SpikeAndDip` and `AnomalyDetection_ChangePoint`.

/// What an anomaly function looks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detector {
    /// Which kind of anomaly.
    pub mode: Mode,
    /// From 1 to 100; higher flags fewer.
    pub confidence: f64,
    /// How many values are remembered.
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
