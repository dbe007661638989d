//! What an expression is made of.

use std::collections::BTreeSet;
use std::sync::Arc;

use cel::common::ast::{Expr as Node, operators};

use crate::Expr;
use crate::parse::operands;

impl Expr {
    /// The names of the variables that the expression uses.
    pub fn names(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        let mut pending = vec![&*self.program];
        while let Some(expression) = pending.pop() {
            if let Node::Ident(name) = &expression.expr {
                names.insert(name.as_str());
            }
            pending.extend(operands(expression));
        }
        names
    }

    /// Splits `a && b && c` into its conditions. Each keeps the text of the whole expression.
    pub fn conjuncts(&self) -> Vec<Self> {
        match &self.program.expr {
            Node::Call(call) if call.func_name == operators::LOGICAL_AND => {
                let parts = call.args.iter().map(|part| Self { program: Arc::new(part.clone()), ..self.clone() });
                parts.flat_map(|part| part.conjuncts()).collect()
            }
            _ => vec![self.clone()],
        }
    }
}
