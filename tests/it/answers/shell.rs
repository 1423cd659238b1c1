//! Help, completions, colour and pipes.

use std::process::Command;

use crate::support::{Invocation, Scratch, World, assert_contains, assert_lacks, require_program, run};

#[test]
fn every_command_has_an_example_and_completes() {
    let home = Scratch::default();
    let stdout = |arguments: &[&str]| Invocation::new(&home, arguments).run().success().stdout.clone();
    let help = stdout(&["--help"]);
    let listing = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listing
        .filter_map(|line| line[2..].split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.contains(&"why"), "{help}");
    for command in &commands {
        let help = stdout(&[command, "--help"]);
        assert_contains(
            help.split_once("Example").map_or("", |(_, rest)| rest),
            &format!("fleetrender {command}"),
        );
    }
    for shell in ["zsh", "fish"] {
        assert_contains(&stdout(&["completions", shell]), "tenant-column");
    }
    let Some(bash) = require_program("bash") else { return };
    let press_tab =
        "COMP_WORDS=(fleetrender doc); COMP_CWORD=1; _fleetrender fleetrender doc fleetrender; echo $COMPREPLY";
    std::fs::write(home.join("tab"), stdout(&["completions", "bash"]) + press_tab).unwrap();
    assert_eq!(
        run(Command::new(bash).arg(home.join("tab"))).success().stdout,
        "doctor\n"
    );
}

#[test]
fn a_pipe_gets_no_colour_or_spinner_and_may_close() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("clears\x1b[2Jthe screen");
    world.run(&["render"]).exits(3);
    for (command, code) in [
        (&["status"][..], 3),
        (&["why", "acme"], 0),
        (&["history"], 0),
        (&["doctor"], 3),
    ] {
        let call = world.fleetrender(command).env("TERM", "xterm-256color");
        let piped = call.run();
        assert_lacks(&piped.exits(code).stdout, "\x1b");
        assert_eq!(piped.stderr, "");

        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = call.command(&[]).stdout(writer).output().unwrap();
        assert_eq!(
            (closed.status.code(), String::from_utf8_lossy(&closed.stderr)),
            (Some(code), "".into())
        );
    }
}

// The flags are those of util-linux's `script`, which gives its command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_colour_unless_it_asks_for_none() {
    let Some(script) = require_program("script") else {
        return;
    };
    let world = World::migrated();
    let wrapper = [
        "sh",
        "-c",
        r#"exec "$0" -qec "'$1' $2" /dev/null"#,
        script.to_str().unwrap(),
    ];
    let status = world.fleetrender(&["status"]).env("TERM", "xterm-256color");
    assert_contains(&run(&mut status.command(&wrapper)).success().stdout, "\x1b[");
    assert_lacks(
        &run(&mut status.env("NO_COLOR", "1").command(&wrapper)).success().stdout,
        "\x1b[",
    );
}
