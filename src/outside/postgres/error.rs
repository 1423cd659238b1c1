//! Postgres's errors, each with its likely fix.

use sqlx::postgres::PgDatabaseError;

use crate::support::error::{Error, Kind};
use crate::support::text::one_line;

pub(super) fn explain(error: sqlx::Error) -> Error {
    let sqlx::Error::Database(error) = error else {
        let message = one_line(&error.to_string(), 500);
        let hint = if message.contains("UnsupportedCertVersion") {
            Some(
                "the certificate is of X.509 version 1; issue it again with a subjectAltName, which makes it version 3",
            )
        } else if message.contains("certificate") {
            Some("add sslrootcert=FILE to database.url, and use a host name that the certificate has")
        } else {
            None
        };
        return Error {
            hint: hint.map(str::to_owned),
            ..Error::failed(message)
        };
    };
    let code = error.code().unwrap_or_default();
    let mut message = one_line(error.message(), 500);
    // A data exception quotes the value, which may be one that `redact` hides.
    if code.starts_with("22")
        && let (Some(first), Some(last)) = (message.find('"'), message.rfind('"'))
    {
        message.replace_range(first..if first == last { message.len() } else { last + 1 }, "\"...\"");
    }
    let hint = match &*code {
        "42501" if message.contains("row-level security") => {
            "a policy could hide tenants; give the role that reads the table BYPASSRLS"
        }
        "42501" if message.contains("must be owner") => {
            "run this as the table's owner, or have the owner apply what --sql prints"
        }
        "42501"
            if ["function approve", "function steer_rollout", "view queue"]
                .iter()
                .any(|it| message.contains(it)) =>
        {
            "`fleetrender migrate --grant-approver ROLE` lets a role approve, pause and steer rollouts; --grant gives the daemon's rights"
        }
        "42501" => {
            "`fleetrender migrate --grant ROLE` gives the daemon's rights on our schema, and --grant-reader those to look; the role also needs usage and select on what source.query reads, and `watch` needs the table's owner"
        }
        "22021" | "22P05" => {
            "some text does not fit the database's encoding; mend the row that has those bytes, or move to a UTF8 database"
        }
        "28P01" | "28000" => "check the user and password in database.url",
        "3D000" => "create the database, or correct its name in database.url",
        "57014" => "if the query is just slow, raise database.timeout",
        "55P03" => "a long transaction holds the table; try again when it has ended",
        "40P01" => "another transaction was in the way; try again",
        // Our own functions raise these, with a hint of their own.
        "P0001"
            if let Some(hint) = error
                .try_downcast_ref::<PgDatabaseError>()
                .and_then(PgDatabaseError::hint) =>
        {
            return Error::failed(message).hint(one_line(hint, 500));
        }
        _ => return Error::failed(message),
    };
    let kind = match &*code {
        "55P03" => Kind::Locked,
        "40P01" => Kind::Deadlock,
        "57014" => Kind::Timeout,
        "28P01" | "28000" | "42501" => Kind::Denied,
        _ => Kind::Failed,
    };
    Error::new(kind, message).hint(hint)
}
