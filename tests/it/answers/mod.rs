//! `status`, `history`, `why` and `doctor`, and how every command behaves in a shell.

mod doctor;
mod redaction;
mod shell;
mod status;
mod truth;
mod why;
