use std::fmt;

use super::schema::Layer;
use crate::support::text::one_line;

pub type Result<T, E = LayerError> = std::result::Result<T, E>;

/// Where it went wrong, and how to put it right. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayerError {
    /// From the widest to the narrowest: layer, file, line.
    place: Vec<String>,
    problem: String,
}

impl LayerError {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self {
            place: Vec::new(),
            problem: problem.into(),
        }
    }

    pub(super) fn in_file(path: &str, problem: impl Into<String>) -> Self {
        Self {
            place: vec![path.to_owned()],
            problem: problem.into(),
        }
    }

    /// The template engine gives 0 where it knows no line.
    pub(super) fn line(mut self, line: usize) -> Self {
        self.place.extend((line > 0).then(|| format!("line {line}")));
        self
    }

    pub(super) fn of(mut self, layer: &Layer) -> Self {
        self.place.insert(0, format!("layer {}", layer.id));
        self
    }
}

impl fmt::Display for LayerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.is_empty() {
            write!(f, "{}: ", one_line(&self.place.join(", "), 500))?;
        }
        f.write_str(&one_line(&self.problem, 1500))
    }
}

impl std::error::Error for LayerError {}
