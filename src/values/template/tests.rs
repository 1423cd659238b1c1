use super::*;
use crate::values::yaml::{Scalars, read};

fn render(text: &str) -> Result<String, TemplateError> {
    let values = read(
        "{count: 3, big: 9007199254740993, none: null, secret: hunter2, m: {a: 1}}",
        Scalars::Typed,
    )
    .unwrap();
    Template::parse(
        text,
        &Dialect {
            is_strict: true,
            functions: Vec::new(),
        },
    )?
    .render(&data(&values))
}

/// `tests/it/sprig.rs` puts the same expressions to Helm, which has the real Sprig.
#[test]
fn functions_give_what_sprig_gives() {
    for case in include_str!("../../../tests/golden/sprig.txt").lines() {
        let (template, expected) = case.rsplit_once(" => ").unwrap();
        assert_eq!(render(template).as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn whole_numbers_stay_exact_and_compare_with_any_number() {
    assert_eq!(
        render("{{ .big }} {{ eq .count 3 }} {{ eq .count 3.0 }} {{ lt .count 3.5 }}").unwrap(),
        "9007199254740993 true true true"
    );
}

#[test]
fn an_error_has_its_line_and_no_value() {
    for (template, line, words) in [
        (
            "a\n{{ if true }}\n{{ .gone | default 1 }}{{ end }}",
            3,
            "no key \"gone\"",
        ),
        ("\n{{ .none }}", 2, "null"),
        ("{{ if false }}\n{{ bcrypt .secret }}{{ end }}", 2, "function bcrypt"),
        ("{{ env \"HOME\" }}", 1, "refused"),
        ("\n\n{{ b64dec .secret }}", 3, "b64dec: "),
        ("{{ range .secret }}{{ end }}", 1, "range needs"),
        ("{{ .secret.x }}", 1, ""),
        ("{{ index .m .secret | upper }}", 1, ""),
        ("{{ fail .secret }}", 1, "gave up"),
        ("{{ $_ := set .m \"b\" 2 }}", 1, "in a variable"),
        ("\n{{ if }}", 2, ""),
    ] {
        let error = render(template).unwrap_err();
        assert!(
            error.line == line && error.problem.contains(words) && !error.problem.contains("hunter2"),
            "{template}: {error}"
        );
    }
}

#[test]
fn a_runaway_template_meets_a_limit() {
    for (template, words) in [
        ("{{ range 999999 }}{{ range 999999 }}{{ end }}{{ end }}", "steps"),
        (
            "{{ $s := \"x\" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}",
            "4 MiB",
        ),
        ("{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}", "4 MiB"),
        ("{{ range 9999 }}{{ repeat 9999 \"x\" }}{{ end }}", "4 MiB"),
        ("{{ until 9999999999 }}", "4 MiB"),
        (
            "{{ define \"a\" }}{{ template \"a\" }}{{ end }}{{ template \"a\" }}",
            "recursion",
        ),
        (
            &format!("{{{{ if false }}}}{}{{{{ end }}}}", "{{ else if false }}".repeat(2000)),
            "in a row",
        ),
        (
            "{{ $s := repeat 3000000 \"x\" }}{{ range 9999 }}{{ hasPrefix \"y\" $s }}{{ end }}",
            "256 MiB",
        ),
    ] {
        assert!(render(template).unwrap_err().problem.contains(words), "{template}");
    }
}
