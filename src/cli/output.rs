//! Printing. Colour shows only on a terminal, and a closed pipe is not an error.

use std::collections::BTreeMap;
use std::fmt::{Arguments, Display};
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::ProgressBar;

use crate::inspect::history::story;
use crate::inspect::{Finding, Level};
use crate::outside::postgres::changes::ChangeRow;
use crate::outside::postgres::queue::SlotState;
use crate::support::error::{Context, Error, Kind, Result};
use crate::support::text::{one_line, short};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();

/// `println!` for results.
macro_rules! say {
    ($($format:tt)*) => { $crate::cli::output::line(format_args!($($format)*)) };
}
pub(crate) use say;

pub fn line(text: Arguments<'_>) {
    // The command goes on after a closed pipe, so that its work is done and its exit code is true.
    if let Err(cause) = anstream::stdout().write_all(format!("{text}\n").as_bytes())
        && cause.kind() != ErrorKind::BrokenPipe
    {
        note(format_args!("{BAD}error:{BAD:#} cannot write to stdout: {cause}"));
        std::process::exit(1);
    }
}

/// A line on stderr.
pub fn note(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(text: &str) {
    note(format_args!("{WARNING}warning:{WARNING:#} {text}"));
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    // Not through the colour filter, which would also drop a DEL from a string.
    let text = serde_json::to_string_pretty(value)
        .context("cannot write JSON")?
        .replace('\u{7f}', "\\u007f");
    say!("{text}");
    Ok(())
}

pub fn report(error: &Error) -> ExitCode {
    note(format_args!("{BAD}error:{BAD:#} {}", error.message));
    if let Some(hint) = &error.hint {
        note(format_args!("{STRONG}hint:{STRONG:#} {hint}"));
    }
    ExitCode::from(if error.kind == Kind::Usage { 2 } else { 1 })
}

/// Shows a spinner while `work` runs, if stderr is a terminal.
pub async fn busy<T>(activity: &'static str, work: impl Future<Output = T>) -> T {
    let spinner = ProgressBar::new_spinner().with_message(activity);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let result = work.await;
    spinner.finish_and_clear();
    result
}

/// Holds under their reasons, at most `limit` for each. Takes pairs of a reason and a line.
pub fn holds<'a>(holds: impl IntoIterator<Item = (&'a str, String)>, limit: usize) -> String {
    let mut groups: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    holds
        .into_iter()
        .for_each(|(reason, line)| groups.entry(reason).or_default().push(line));
    let mut lines = Vec::new();
    for (reason, held) in groups.iter().take(limit) {
        lines.push(format!("{WARNING}held ({}):{WARNING:#} {reason}", held.len()));
        lines.extend(held.iter().take(limit).map(|line| format!("  {line}")));
        lines.extend((held.len() > limit).then(|| format!("  and {} more", held.len() - limit)));
    }
    lines.extend((groups.len() > limit).then(|| {
        format!(
            "and {} more reasons; all are in fleetrender.holds",
            groups.len() - limit
        )
    }));
    lines.join("\n")
}

/// A paragraph for each change of one tenant.
pub fn changes(changes: &[ChangeRow], follows_argo: bool) -> String {
    let paragraph = |change: &ChangeRow| {
        let ChangeRow { action, commit, .. } = change;
        let when = change.published_at.utc();
        let mut lines = vec![format!("{STRONG}{when}  {action}{STRONG:#}  commit {}", short(commit))];
        let story = story(change, follows_argo);
        lines.extend(story.iter().map(|(label, text)| format!("  {label:<12}  {text}")));
        lines.join("\n")
    };
    Vec::from_iter(changes.iter().map(paragraph)).join("\n\n")
}

pub fn patch_line(line: &str) -> String {
    let style = match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => STRONG,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => Style::new(),
    };
    // The old side may be anybody's bytes.
    format!("{style}{}{style:#}", one_line(line, usize::MAX))
}

/// A mark for the start of a line, which reads without its colour too.
fn mark(level: Level) -> String {
    let style = match level {
        Level::Ok => GOOD,
        Level::Info => Style::new(),
        Level::Warning => WARNING,
        Level::Problem => BAD,
    };
    format!("{style}{:<7}{style:#}", level.as_str())
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    table.add_rows(
        rows.into_iter()
            .map(|row| row.into_iter().map(|cell| one_line(&cell, 2000))),
    );
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn findings(findings: &[Finding]) {
    let width = findings.iter().map(|finding| finding.topic.len()).max().unwrap_or(0);
    for Finding {
        topic,
        level,
        message,
        fix,
    } in findings
    {
        say!("{}  {topic:<width$}  {message}", mark(*level));
        if let Some(fix) = fix {
            say!("{:indent$}{STRONG}fix:{STRONG:#} {fix}", "", indent = width + 11);
        }
    }
}

/// Asks on stderr. `summary` follows "This will".
pub fn confirm(summary: &str) -> Result<bool> {
    let _ = write!(std::io::stderr(), "This will {summary}. Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .context("cannot read the answer")?;
    if !std::io::stdin().is_terminal() {
        note("");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// What comes next for something that a person has just released.
pub fn who_publishes(slot: &SlotState) -> &'static str {
    if slot.is_paused {
        "Publishing is paused, so it waits for `fleetrender resume`."
    } else if slot.is_leased() {
        "The daemon's next pass publishes it."
    } else {
        "No daemon is running, so run `fleetrender render` to publish it."
    }
}
