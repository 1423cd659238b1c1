//! Go templates with the common Sprig functions. Pure: nothing here reads a clock, the environment or a file.
//!
//! A render is bounded in steps and in size, and its errors give a line and never a value.

mod instrument;
mod sprig;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;

pub use gotmpl::Value as Data;
use gotmpl::{MissingKey, TemplateError as EngineError};

use crate::support::text::one_line;
use crate::values::yaml::{Number, Value};

/// Actions and turns of loops in one render, with all that it includes.
const MAX_STEPS: usize = 200_000;
/// Of the output, and of any one value.
const MAX_BYTES: usize = 4 << 20;
/// Bytes that one render may pass through its pipelines.
const MAX_WORK: usize = 256 << 20;
const MAX_INCLUDE_DEPTH: usize = 16;

/// What a function gives. The error must not quote its arguments.
pub type Outcome = Result<Data, String>;
pub type Function = Arc<dyn Fn(&[Data]) -> Outcome + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateError {
    pub line: usize,
    pub problem: String,
    /// What the template passed to `fail` or `required`. It may quote a value.
    pub own_words: Option<String>,
}

impl fmt::Display for TemplateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.problem)
    }
}

#[derive(Clone, Default)]
pub struct Dialect {
    /// A missing key fails the render, and so does printing a null.
    pub is_strict: bool,
    pub functions: Vec<(String, Function)>,
}

pub struct Template(gotmpl::Template);

// The engine has no place for state, and an include starts a render inside a render.
thread_local! {
    static LINE: Cell<usize> = const { Cell::new(1) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static WORK: Cell<usize> = const { Cell::new(0) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static PROBLEM: RefCell<Option<String>> = const { RefCell::new(None) };
    static OWN_WORDS: RefCell<Option<String>> = const { RefCell::new(None) };
}

impl Template {
    pub fn parse(text: &str, dialect: &Dialect) -> Result<Self, TemplateError> {
        instrument::check_chains(text)?;
        let functions: Vec<(String, Function)> = sprig::functions()
            .chain(instrument::functions())
            .chain(dialect.functions.iter().cloned())
            .collect();
        let parsed = gotmpl::Template::new("").parse(&format!("{{{{define \"{}\"}}}}{{{{end}}}}", instrument::MAIN));
        let trees = gotmpl::parse::Parser::new(text, "{{", "}}").and_then(gotmpl::parse::Parser::parse);
        let (mut engine, (main, defines)) = parsed.and_then(|engine| Ok((engine, trees?))).map_err(explain)?;
        let is_known = |name: &str| functions.iter().any(|(known, _)| known == name);
        for (name, mut tree) in defines
            .into_iter()
            .map(|define| (define.name.to_string(), define.body))
            .chain([(instrument::MAIN.to_owned(), main)])
        {
            instrument::list(&mut tree, dialect.is_strict, &is_known)?;
            engine = engine.add_parse_tree(&name, tree);
        }
        for (name, function) in functions {
            let prefix = if name.starts_with("__") {
                String::new()
            } else {
                format!("{name}: ")
            };
            engine = engine.func(&name, move |arguments| {
                instrument::charge(arguments.iter().filter_map(Data::as_str).map(str::len).sum())
                    .and_then(|()| function(arguments))
                    .map_err(|problem| {
                        PROBLEM.set(Some(format!("{prefix}{problem}")));
                        EngineError::Write
                    })
            });
        }
        Ok(Self(engine.missing_key(if dialect.is_strict {
            MissingKey::Error
        } else {
            MissingKey::Invalid
        })))
    }

    pub fn render(&self, data: &Data) -> Result<String, TemplateError> {
        let (depth, caller_line) = (DEPTH.get(), LINE.replace(1));
        if depth == 0 {
            STEPS.set(0);
            WORK.set(0);
            OWN_WORDS.set(None);
        }
        let mut output = Output(String::new());
        DEPTH.set(depth + 1);
        let result = if depth > MAX_INCLUDE_DEPTH {
            Err(EngineError::Exec(format!(
                "includes go more than {MAX_INCLUDE_DEPTH} deep; does one include itself?"
            )))
        } else {
            self.0.execute_template_fmt(&mut output, instrument::MAIN, data)
        };
        DEPTH.set(depth);
        let result = result.map(|()| output.0).map_err(explain);
        LINE.set(caller_line);
        result
    }
}

fn explain(error: EngineError) -> TemplateError {
    let mut line = LINE.get();
    let problem = PROBLEM.take().unwrap_or_else(|| match error {
        EngineError::Parse { line: at, message, .. } | EngineError::Lex { line: at, message, .. } => {
            line = at;
            message
        }
        EngineError::MissingKey { key } => {
            format!("there is no key {key:?}; set it, or test for it with hasKey, get or dig")
        }
        EngineError::Write => too_large(),
        EngineError::Exec(message) => message,
        EngineError::NotIterable(_) => "range needs a list, a map or a whole number".into(),
        EngineError::IndexOutOfRange { .. } => "an index is out of range".into(),
        EngineError::FuncPanic { name, .. } => format!("{name} failed"),
        other => other.to_string(),
    });
    TemplateError {
        line,
        problem: one_line(&problem, 600),
        own_words: OWN_WORDS.with_borrow(Clone::clone),
    }
}

fn too_large() -> String {
    format!(
        "a value or the output is over {} MiB or 100 levels deep",
        MAX_BYTES >> 20
    )
}

struct Output(String);

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_BYTES {
            Err(fmt::Error)
        } else {
            self.0.write_str(text)
        }
    }
}

/// Whole numbers stay exact.
pub fn data(value: &Value) -> Data {
    match value {
        Value::Null => Data::Nil,
        Value::Bool(value) => Data::Bool(*value),
        Value::Number(number) => {
            let text = number.as_str();
            text.parse()
                .map(Data::Int)
                .or_else(|_| text.parse().map(Data::Uint))
                .unwrap_or_else(|_| Data::Float(text.parse().unwrap_or_default()))
        }
        Value::String(text) => Data::String(text.as_str().into()),
        Value::List(items) => Data::List(items.iter().map(data).collect()),
        Value::Map(map) => Data::Map(Arc::new(
            map.iter()
                .map(|(key, value)| (key.as_str().into(), data(value)))
                .collect(),
        )),
    }
}

pub fn value(data: &Data) -> Value {
    match data {
        Data::Nil | Data::Function(_) => Value::Null,
        Data::Bool(value) => Value::Bool(*value),
        Data::Float(number) => Number::parse(&number.to_string()).map_or(Value::Null, Value::Number),
        Data::Int(_) | Data::Uint(_) => Number::parse(&data.to_string()).map_or(Value::Null, Value::Number),
        Data::String(text) => (**text).into(),
        Data::List(items) => Value::List(items.iter().map(value).collect()),
        Data::Map(map) => Value::Map(map.iter().map(|(key, item)| (key.to_string(), value(item))).collect()),
    }
}
