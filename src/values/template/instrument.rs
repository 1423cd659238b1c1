//! Rewrites a parsed template so that it reports its line, keeps to its limits, and can change a dict.

use std::sync::Arc;

use gotmpl::parse::{ActionNode, CommandNode, Expr, ListNode, Node, Number, PipeNode, Pos};

use super::{Data, Function, LINE, MAX_BYTES, MAX_STEPS, MAX_WORK, Outcome, STEPS, TemplateError, WORK, too_large};

pub(super) const MAIN: &str = "__main";

const BUILT_IN: [&str; 13] = [
    "and", "or", "not", "print", "println", "printf", "len", "index", "slice", "call", "html", "js", "urlquery",
];
const IMPURE: [&str; 14] = [
    "env",
    "expandenv",
    "now",
    "date",
    "ago",
    "uuidv4",
    "randAlpha",
    "randAlphaNum",
    "randAscii",
    "randNumeric",
    "randInt",
    "randBytes",
    "shuffle",
    "getHostByName",
];
/// In Sprig these change their first argument. Our values can't be changed, so the variable is assigned instead.
const MUTATING: [&str; 6] = [
    "set",
    "unset",
    "merge",
    "mergeOverwrite",
    "mustMerge",
    "mustMergeOverwrite",
];

pub(super) fn functions() -> impl Iterator<Item = (String, Function)> {
    let all: [(&str, Function); 3] = [
        ("__at", Arc::new(at)),
        ("__bounded", Arc::new(bounded)),
        ("__printable", Arc::new(printable)),
    ];
    all.into_iter().map(|(name, function)| (name.to_owned(), function))
}

fn at(arguments: &[Data]) -> Outcome {
    LINE.set(arguments.first().and_then(Data::as_int).unwrap_or(1) as usize);
    STEPS.set(STEPS.get() + 1);
    if STEPS.get() > MAX_STEPS {
        Err(format!("the template takes more than {MAX_STEPS} steps"))
    } else {
        Ok(Data::String("".into()))
    }
}

fn bounded(arguments: &[Data]) -> Outcome {
    /// Stops early, since shared parts can make a small value stand for a huge one.
    fn spend(data: &Data, left: &mut usize, depth: usize) -> Option<()> {
        *left = left
            .checked_sub(8 + data.as_str().map_or(0, str::len))
            .filter(|_| depth <= 100)?;
        match data {
            Data::List(items) => items.iter().try_for_each(|item| spend(item, left, depth + 1)),
            Data::Map(map) => map.iter().try_for_each(|(key, item)| {
                *left = left.checked_sub(key.len())?;
                spend(item, left, depth + 1)
            }),
            _ => Some(()),
        }
    }
    let (data, mut left) = (arguments.first().cloned().unwrap_or(Data::Nil), MAX_BYTES);
    spend(&data, &mut left, 0).ok_or_else(too_large)?;
    charge(MAX_BYTES - left).map(|()| data)
}

pub(super) fn charge(bytes: usize) -> Result<(), String> {
    WORK.set(WORK.get() + bytes);
    if WORK.get() > MAX_WORK {
        Err(format!("the template handles more than {} MiB", MAX_WORK >> 20))
    } else {
        Ok(())
    }
}

/// Each `else if` nests one level deeper, and the parser has no limit for those.
pub(super) fn check_chains(text: &str) -> Result<(), TemplateError> {
    const MAX_DEPTH: usize = 150;
    let (mut blocks, mut depth) = (Vec::new(), 0);
    for (at, _) in text.match_indices("{{") {
        let mut words = text[at + 2..]
            .trim_start_matches('-')
            .trim_start()
            .split(|c: char| !c.is_alphanumeric())
            .take(64);
        match (words.next(), words.find(|word| !word.is_empty())) {
            (Some("if" | "with" | "range" | "define" | "block"), _) => blocks.push(depth),
            (Some("else"), Some("if" | "with")) => depth += 1,
            (Some("end"), _) => depth = blocks.pop().unwrap_or(0),
            _ => {}
        }
        if depth > MAX_DEPTH {
            let problem = format!("more than {MAX_DEPTH} `else if` in a row; look the value up in a dict");
            return Err(TemplateError {
                line: text[..at].matches('\n').count() + 1,
                problem,
                own_words: None,
            });
        }
    }
    Ok(())
}

fn printable(arguments: &[Data]) -> Outcome {
    match arguments.first() {
        None | Some(Data::Nil) => {
            Err("a null would be printed as <no value>; give it a value, or use `default`".into())
        }
        Some(data) => Ok(data.clone()),
    }
}

fn call(pos: Pos, name: &str, arguments: impl IntoIterator<Item = Expr>) -> CommandNode {
    CommandNode {
        pos,
        args: [Expr::Identifier(pos, name.into())]
            .into_iter()
            .chain(arguments)
            .collect(),
    }
}

fn action(pos: Pos, command: CommandNode) -> ActionNode {
    ActionNode {
        pos,
        pipe: PipeNode {
            pos,
            decl: Vec::new(),
            commands: vec![command],
            is_assign: false,
        },
    }
}

fn marker(pos: Pos) -> Node {
    Node::Action(action(
        pos,
        call(pos, "__at", [Expr::Number(pos, Number::Int(pos.line as i64))]),
    ))
}

type Known<'a> = &'a dyn Fn(&str) -> bool;

pub(super) fn list(list: &mut ListNode, is_strict: bool, is_known: Known<'_>) -> Result<(), TemplateError> {
    // One even in an empty body, so that every turn of a loop is a step.
    let mut nodes = vec![marker(list.pos)];
    for mut node in std::mem::take(&mut list.nodes) {
        match &mut node {
            Node::Action(action) => {
                nodes.push(marker(action.pos));
                pipe(&mut action.pipe, is_known)?;
                nodes.extend(assignment(action)?);
                if is_strict && action.pipe.decl.is_empty() {
                    action.pipe.commands.push(call(action.pos, "__printable", []));
                }
            }
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                nodes.push(marker(branch.pos));
                pipe(&mut branch.pipe, is_known)?;
                [&mut branch.body]
                    .into_iter()
                    .chain(&mut branch.else_body)
                    .try_for_each(|body| self::list(body, is_strict, is_known))?;
            }
            Node::Template(template) => {
                nodes.push(marker(template.pos));
                template
                    .pipe
                    .iter_mut()
                    .try_for_each(|argument| pipe(argument, is_known))?;
            }
            Node::List(inner) => self::list(inner, is_strict, is_known)?,
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
        }
        nodes.push(node);
    }
    list.nodes = nodes;
    Ok(())
}

/// Turns `$_ := set $dict ...` into `$dict = set $dict ...`, which is returned, and `$_ := $dict`.
fn assignment(node: &mut ActionNode) -> Result<Option<Node>, TemplateError> {
    let pos = node.pos;
    let target = match node.pipe.commands.iter().rev().nth(1).map(|command| &command.args[..]) {
        Some([Expr::Identifier(_, name), target, ..])
            if MUTATING.contains(&name.as_str()) && !node.pipe.decl.is_empty() =>
        {
            target.clone()
        }
        _ => return Ok(None),
    };
    match &target {
        Expr::Variable(_, name, fields) if fields.is_empty() && name != "$" => {
            let commands = std::mem::replace(
                &mut node.pipe.commands,
                vec![CommandNode {
                    pos,
                    args: vec![target.clone()],
                }],
            );
            Ok(Some(Node::Action(ActionNode {
                pos,
                pipe: PipeNode {
                    pos,
                    decl: vec![name.clone()],
                    commands,
                    is_assign: true,
                },
            })))
        }
        _ if node.pipe.decl.iter().all(|name| name == "$_") => Err(TemplateError {
            line: pos.line,
            problem: "only a dict in a variable can be changed in place; assign it to one first".into(),
            own_words: None,
        }),
        _ => Ok(None),
    }
}

fn pipe(pipe: &mut PipeNode, is_known: Known<'_>) -> Result<(), TemplateError> {
    let mut commands = Vec::new();
    for mut command in std::mem::take(&mut pipe.commands) {
        command
            .args
            .iter_mut()
            .try_for_each(|argument| expression(argument, is_known))?;
        let (pos, is_call) = (command.pos, matches!(command.args.first(), Some(Expr::Identifier(..))));
        commands.push(command);
        commands.extend(is_call.then(|| call(pos, "__bounded", [])));
    }
    pipe.commands = commands;
    Ok(())
}

fn expression(argument: &mut Expr, is_known: Known<'_>) -> Result<(), TemplateError> {
    match argument {
        Expr::Pipe(_, inner) => pipe(inner, is_known),
        Expr::Chain(_, inner, _) => expression(inner, is_known),
        Expr::Identifier(pos, name)
            if name.starts_with("__") || !is_known(name) && !BUILT_IN.contains(&name.as_str()) =>
        {
            let why = if IMPURE.contains(&name.as_str()) {
                "is refused, since the same input must give the same output"
            } else {
                "is not one that fleetrender has"
            };
            Err(TemplateError {
                line: pos.line,
                problem: format!("the function {name} {why}"),
                own_words: None,
            })
        }
        _ => Ok(()),
    }
}
