//! Parses expressions, within limits that let evaluation run on an ordinary stack.

use std::thread;

use cel::common::ast::{EntryExpr, Expr as Node, IdedEntryExpr};
use cel::parser::{Expression, Parser};
use kernmark_plugin_api::{Error, Result};

/// The length of the longest expression, in bytes.
pub const MAX_LENGTH: usize = 1000;
/// The deepest nesting of brackets, and of operators and calls. Evaluation recurses, with large frames.
pub const MAX_DEPTH: u16 = 24;
/// The parser gets a stack of its own, since without optimisation it outgrows a thread's usual 2 MiB.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// Stands for a value that the user has yet to write.
pub const PLACEHOLDER: &str = "?";

pub fn parse(text: &str) -> Result<Expression> {
    if text.trim() == PLACEHOLDER {
        return Err(Error::input(format_args!(
            "\"{PLACEHOLDER}\" has to be filled in; write a number or an expression of the dims, and in a shape one for \
             each axis, as in [\"rows\", \"2 * cols\"]"
        )));
    }
    if text.len() > MAX_LENGTH {
        return Err(Error::input(format_args!("an expression may have {MAX_LENGTH} characters at most")));
    }
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, || parse_here(text))?;
        parser.join().unwrap_or_else(|_| Err(Error::input(format_args!("`{text}` is not an expression"))))
    })
}

fn parse_here(text: &str) -> Result<Expression> {
    let too_deep = || Error::input(format_args!("`{text}` is nested more than {MAX_DEPTH} deep; split it into parts"));
    match Parser::new().max_recursion_depth(MAX_DEPTH).parse(text) {
        // The parser's own limit leaves out `&&`, `||` and what macros expand to.
        Ok(program) if depth(&program) > MAX_DEPTH => Err(too_deep()),
        Ok(program) => Ok(program),
        Err(failure) if failure.errors.iter().any(|error| error.msg.contains("Recursion limit")) => Err(too_deep()),
        Err(failure) => {
            let cause = failure.errors.first().map_or("", |error| &error.msg);
            Err(Error::input(format_args!("`{text}` is not an expression: {cause}")))
        }
    }
}

/// The depth of the most deeply nested operation.
fn depth(expression: &Expression) -> u16 {
    operands(expression).into_iter().map(|operand| 1 + depth(operand)).max().unwrap_or(0)
}

pub fn operands(expression: &Expression) -> Vec<&Expression> {
    match &expression.expr {
        Node::Unspecified | Node::Ident(_) | Node::Literal(_) => Vec::new(),
        Node::Call(call) => call.args.iter().chain(call.target.as_deref()).collect(),
        Node::Comprehension(each) => {
            vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result]
        }
        Node::List(list) => list.elements.iter().collect(),
        Node::Map(map) => map.entries.iter().flat_map(entry_operands).collect(),
        Node::Select(select) => vec![&select.operand],
        Node::Struct(record) => record.entries.iter().flat_map(entry_operands).collect(),
    }
}

fn entry_operands(entry: &IdedEntryExpr) -> Vec<&Expression> {
    match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
    }
}
