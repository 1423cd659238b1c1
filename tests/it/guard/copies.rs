//! A copy of the production database knows production's commits, and must not take over its branch.

use std::process::Command;

use super::fixture::*;
use crate::support::{Database, Postgres, Process, World, run};

fn by_dump(original: &Database) -> Database {
    let dump = run(Command::new(Postgres::program("pg_dump")).arg(original.url()));
    let copy = Database::create(&original.server);
    let mut psql = Command::new(Postgres::program("psql"));
    psql.args(["-Xq", "--set=ON_ERROR_STOP=1", &copy.url()]);
    Process::spawn_with_input(&mut psql, &dump.success().stdout)
        .wait()
        .success();
    copy
}

/// The same settings, but for the database.
fn staging(production: &World, copy: Database) -> World {
    let mut staging = neighbour_of(production);
    staging.set("database.url", &copy.url());
    staging.db = copy;
    staging
}

#[test]
fn a_copy_publishes_nothing_and_production_goes_on() {
    for copy in [Database::copy, by_dump] {
        let production = fleet(3);
        let staging = staging(&production, copy(&production.db));
        set_port(&staging.db, 0..1, 6000);
        delete(&staging.db, 2..3);

        render_publishes_nothing(&staging);

        assert_eq!(held(&staging), ["t00", "t02"]);
        add(&production.db, 3..4);
        production.render();
        assert_eq!(production.remote.tenant_ids(), ids(0..4));
    }
}

#[test]
fn an_approval_that_was_copied_counts_for_nothing() {
    let production = fleet_with(4, &[("guard.max_disruptions", "1")]);
    delete(&production.db, 0..2);
    render_publishes_nothing(&production);
    approve(&production, &[]);

    render_publishes_nothing(&staging(&production, production.db.copy()));
}

#[test]
fn a_copy_takes_over_when_a_person_says_so() {
    let production = fleet(3);
    let successor = staging(&production, production.db.copy());
    set_port(&successor.db, 0..1, 6000);
    render_publishes_nothing(&successor);

    approve(&successor, &[]);
    successor.render();
    set_port(&successor.db, 1..2, 6000);
    successor.render();

    assert_eq!(published_on_port(&production, 6000), ids(0..2));
}

#[test]
fn a_copy_that_agrees_with_git_adopts_the_tip() {
    let production = fleet(3);
    let successor = staging(&production, by_dump(&production.db));
    successor.render();
    set_port(&successor.db, 0..1, 6000);
    successor.render();
    assert_eq!(published_on_port(&production, 6000), ["t00"]);
}

#[test]
fn a_copy_whose_only_difference_is_a_bad_row_does_not_adopt_the_tip() {
    let production = fleet(3);
    let staging = staging(&production, production.db.copy());
    staging.db.update_instance("t00", "namespace = 'Scrubbed'");
    render_publishes_nothing(&staging);
    delete(&staging.db, 2..3);
    render_publishes_nothing(&staging);
}
