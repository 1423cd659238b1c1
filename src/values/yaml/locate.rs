//! Finds the line of a value, for errors that are found after the text was read.

use granit_parser::{Event, Parser};

enum Open {
    /// The key whose value comes next, once it was read.
    Map(Option<String>),
    List(usize),
}

/// The line of the key or item at `path`, or of the nearest one above it. An item's step is its index.
pub fn line_of(text: &str, path: &[String]) -> usize {
    let mut parser = Parser::new_from_str(text);
    let (mut open, mut steps, mut line) = (Vec::new(), Vec::new(), 1);
    while let Some(Ok((event, span))) = parser.next_event() {
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            open.pop();
        }
        if !event.is_node() {
            continue;
        }
        let step = match open.last_mut() {
            Some(Open::Map(key @ None)) => Some(key.insert(event.scalar().map_or("", |(key, _)| key).into()).clone()),
            Some(Open::Map(key)) => key.take().and(None),
            Some(Open::List(next)) => Some(std::mem::replace(next, *next + 1).to_string()),
            None => None,
        };
        if let Some(step) = step {
            steps.truncate(open.len() - 1);
            steps.push(step);
            if path.starts_with(&steps) {
                line = span.start.line();
            }
        }
        match event {
            Event::MappingStart { .. } => open.push(Open::Map(None)),
            Event::SequenceStart { .. } => open.push(Open::List(0)),
            _ => {}
        }
    }
    line
}
