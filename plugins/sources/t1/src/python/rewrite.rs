//! Rewrites what Python does to a list of expressions as operators on its items, since a kernel file has no such lists.

use super::{Node, Value};

/// A longer list stays as it is, because each item nests the result once more.
const MAX_ITEMS: usize = 32;

fn items(node: &Node) -> Option<&[Node]> {
    match node {
        Node::List(items) if (1..=MAX_ITEMS).contains(&items.len()) => Some(items),
        _ => None,
    }
}

fn not(node: Node) -> Node {
    Node::Not(node.into())
}

fn join(nodes: impl IntoIterator<Item = Node>, operator: impl Fn(Box<[Node; 2]>) -> Node) -> Option<Node> {
    nodes.into_iter().reduce(|left, right| operator([left, right].into()))
}

/// `bool(a)`, and `all`, `any`, `sum` or `prod` of `[a, b]`.
pub fn call(function: &str, arguments: &[Node]) -> Option<Node> {
    let [argument] = arguments else { return None };
    let operands = || Some(items(argument)?.to_vec());
    let from = |start, operator| {
        let all = [Node::Constant(Value::Integer(start))].into_iter().chain(operands()?);
        join(all, |pair| Node::Arithmetic(operator, pair))
    };
    match function {
        "bool" => Some(not(not(argument.clone()))),
        "all" => join(operands()?, Node::And).map(|all| not(not(all))),
        "any" => join(operands()?, Node::Or).map(|any| not(not(any))),
        "sum" => from(0, "+"),
        "prod" => from(1, "*"),
        _ => None,
    }
}

/// `(a, b) == (1, 2)` and `(a, b) in [(1, 2), (3, 4)]`, and their opposites.
pub fn comparison(first: &Node, rest: &[(&str, Node)]) -> Option<Node> {
    let [(operator, second)] = rest else { return None };
    // The items are copied, so only simple ones keep the result small.
    let is_simple = |item: &Node| matches!(item, Node::Name(_) | Node::Constant(_));
    let tuple = items(first).filter(|items| items.iter().all(is_simple))?;
    let equals = |other: &Node| {
        let pairs = tuple.iter().zip(items(other).filter(|items| items.len() == tuple.len())?);
        join(pairs.map(|(a, b)| Node::Comparison(a.clone().into(), vec![("==", b.clone())])), Node::And)
    };
    let is_member = || join(items(second)?.iter().map(equals).collect::<Option<Vec<_>>>()?, Node::Or);
    match *operator {
        "==" => equals(second),
        "!=" => equals(second).map(not),
        "in" => is_member(),
        "not in" => is_member().map(not),
        _ => None,
    }
}
