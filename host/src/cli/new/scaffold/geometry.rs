//! A plausible grid and block for a kernel that has no launcher.

use kernmark_expr::{Expr, PLACEHOLDER};

use super::arithmetic::integer;
use super::code::{Call, Code, is_name};
use super::program::{MAX_INDIRECTION, Program, Routine};
use super::types::Type;
use super::usage::bounds_of;

const AXES: [&str; 3] = ["x", "y", "z"];
/// The usual block for a kernel with one, two or three axes.
const BLOCKS: [&[i64]; 3] = [&[256], &[16, 16], &[8, 8, 4]];
const CEIL_DIV: [&str; 6] = ["ceildiv", "cdiv", "divup", "idivup", "divceil", "divroundup"];

pub struct Geometry {
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: Option<String>,
    /// Whether it doesn't come from a launch in the source.
    pub is_guess: bool,
}

/// A kernel, with the kernel file's names for its integers.
pub struct Kernel<'a> {
    pub program: &'a Program<'a>,
    pub routine: &'a Routine<'a>,
    /// For each parameter that is an integer, the expression that it gets.
    pub parameters: Vec<Option<String>>,
    /// The same for the template's parameters.
    pub template_parameters: Vec<Option<String>>,
    /// The tunable that gives the size of a block.
    pub block_size: Option<String>,
}

impl<'a> Kernel<'a> {
    pub fn geometry(&self) -> Geometry {
        // A launch in the source is written for one size of block.
        if self.block_size.is_some() {
            return self.guess();
        }
        let launches = self.program.calls_of(self.routine);
        launches.iter().find_map(|(caller, call)| self.as_launched(caller, call)).unwrap_or_else(|| self.guess())
    }

    fn as_launched(&self, caller: &'a Routine<'a>, call: &Call<'a, '_>) -> Option<Geometry> {
        let arguments = call.arguments.iter().zip(&self.parameters);
        let all = arguments.chain(call.template_arguments.iter().zip(&self.template_parameters));
        let variables = all.filter(|(argument, _)| argument.len() == 1 && is_name(argument[0]));
        let known = variables.filter_map(|(argument, name)| Some((argument[0], name.clone()?))).collect();
        let translator = Translator { program: self.program, routine: caller, known };
        let grid = translator.sizes(call.configuration.first()?)?;
        let block = translator.sizes(call.configuration.get(1)?)?;
        // A grid of plain numbers fits only the source's own sizes.
        let is_constant = |size: &String| !size.replace("ceil_div", "").contains(char::is_alphabetic);
        if grid.iter().all(is_constant) && self.parameters.iter().any(Option::is_some) && grid != ["1"] {
            return None;
        }
        let bytes = call.configuration.get(2).and_then(|bytes| translator.expression(bytes));
        Some(Geometry { grid, block, shared: self.shared(bytes), is_guess: false })
    }

    fn guess(&self) -> Geometry {
        let function = &self.routine.function;
        let all = function.parameters.iter().zip(&self.parameters);
        let all = all.chain(function.template_parameters.iter().zip(&self.template_parameters));
        let known = all.filter_map(|(parameter, name)| Some((parameter.name.as_deref()?, name.clone()?))).collect();
        let translator = Translator { program: self.program, routine: self.routine, known };

        let thread_axes = self.axes_of("threadIdx").max(1);
        let block: Vec<_> = match &self.block_size {
            Some(name) => vec![name.clone(); thread_axes],
            None => BLOCKS[thread_axes - 1].iter().map(i64::to_string).collect(),
        };
        let mut dims = self.parameters.iter().flatten();
        let blocks_along = |axis: usize| {
            let dim = dims.next().cloned();
            let (bound, is_per_thread) = self.bound_along(AXES[axis], &translator);
            match (bound.or(dim), block.get(axis)) {
                (Some(bound), Some(size)) if is_per_thread => format!("ceil_div({bound}, {size})"),
                (Some(bound), _) => bound,
                (None, _) => PLACEHOLDER.into(),
            }
        };
        let mut grid: Vec<_> = (0..self.axes_of("blockIdx")).map(blocks_along).collect();
        if grid.is_empty() {
            grid.push("1".into());
        }
        Geometry { grid, block, shared: self.shared(None), is_guess: true }
    }

    fn mentions(&self, tokens: &[&str]) -> bool {
        let mut reached = self.program.reached_from(self.routine).into_iter();
        reached.any(|routine| routine.body.windows(tokens.len()).any(|window| window == tokens))
    }

    /// The number of axes of `threadIdx` or `blockIdx` that the kernel uses.
    fn axes_of(&self, variable: &str) -> usize {
        AXES.iter().rposition(|axis| self.mentions(&[variable, ".", axis])).map_or(0, |last| last + 1)
    }

    /// The bound of the index that is computed from `blockIdx`, and whether that index counts threads or blocks.
    fn bound_along(&self, axis: &str, translator: &Translator) -> (Option<String>, bool) {
        let body = &self.routine.body[..];
        let Some(place) = (0..body.len()).find(|&it| body.has_at(it, &["blockIdx", ".", axis])) else {
            return (None, false);
        };
        let Some(equals) = (0..place).rev().take_while(|&it| body[it] != ";").find(|&it| body[it] == "=") else {
            return (None, false);
        };
        let definition = &body[equals..body.find_outer(equals, &[",", ";"])];
        let bound = bounds_of(body, body.before(equals, 1)).into_iter().find_map(|bound| translator.expression(bound));
        (bound, definition.contains(&"*") && definition.contains(&"+"))
    }

    fn shared(&self, bytes: Option<String>) -> Option<String> {
        self.mentions(&["extern", "__shared__"]).then(|| bytes.unwrap_or(PLACEHOLDER.into()))
    }
}

/// Rewrites a routine's expressions as those of a kernel file.
struct Translator<'a> {
    program: &'a Program<'a>,
    routine: &'a Routine<'a>,
    /// The variables that have a name in the kernel file.
    known: Vec<(&'a str, String)>,
}

impl<'a> Translator<'a> {
    /// The sizes of an integer or a `dim3`.
    fn sizes(&self, code: &[&'a str]) -> Option<Vec<String>> {
        let sizes: Vec<_> = self.members(code).into_iter().map(|it| self.expression(it)).collect::<Option<_>>()?;
        (1..=AXES.len()).contains(&sizes.len()).then_some(sizes)
    }

    fn members<'b>(&'b self, code: &'b [&'a str]) -> Vec<&'b [&'a str]> {
        let body = &self.routine.body[..];
        let declared = |name| {
            (1..body.len()).find(|&place| body.has_at(place - 1, &["dim3", name]) || is_second(body, place, name))
        };
        let list = match code {
            [name] => match declared(name) {
                Some(place) => &body[place + 1..body.find_outer(place, &[",", ";"])],
                None => code,
            },
            _ => code,
        };
        match list {
            ["=", "dim3", _, inner @ .., _] | ["dim3", _, inner @ .., _] | ["=", "{", inner @ .., "}"] => {
                inner.split_at_commas()
            }
            ["(" | "{", inner @ .., _] if list != code => inner.split_at_commas(),
            ["=", value @ ..] => vec![value],
            _ => vec![list],
        }
    }

    fn expression(&self, code: &[&'a str]) -> Option<String> {
        self.translate(MAX_INDIRECTION, code).filter(|text| Expr::parse(text).is_ok())
    }

    fn translate(&self, steps: usize, mut code: &[&'a str]) -> Option<String> {
        let steps = steps.checked_sub(1)?;

        let mut text = String::new();
        while let [token, rest @ ..] = code {
            let mut rest = rest;
            let mut inner = None;
            match (*token, rest) {
                ("+" | "-" | "*" | "/" | "%", _) => text += &format!(" {token} "),
                (",", _) => text += ", ",
                ("(", [type_name, ")", after @ ..]) if self.is_integer_type(type_name) => rest = after,
                ("(" | ")", _) => text += token,
                ("std", ["::", after @ ..]) => rest = after,
                ("sizeof", ["(", type_name, ")", after @ ..]) => {
                    let pointer = Type::of(&format!("{type_name} *"), &self.routine.function, self.program);
                    text += &pointer.element()?.data_type()?.bytes().to_string();
                    rest = after;
                }
                ("min" | "max", ["(", ..]) => text += token,
                (_, ["(", ..]) if CEIL_DIV.contains(&token.to_lowercase().replace('_', "").as_str()) => {
                    text += "ceil_div"
                }
                (_, [".", axis, after @ ..]) => {
                    let position = AXES.iter().position(|known| known == axis)?;
                    inner = Some(self.translate(steps, self.members(&code[..1]).get(position)?)?);
                    rest = after;
                }
                _ => inner = Some(self.value(steps, token)?),
            }
            let is_whole = rest.is_empty() && text.is_empty();
            match inner {
                Some(inner) if inner.contains(' ') && !is_whole => text += &format!("({inner})"),
                Some(inner) => text += &inner,
                None => {}
            }
            code = rest;
        }
        Some(text).filter(|text| text.len() <= kernmark_expr::MAX_LENGTH)
    }

    fn value(&self, steps: usize, token: &str) -> Option<String> {
        if let Some((_, name)) = self.known.iter().find(|(variable, _)| *variable == token) {
            return Some(name.clone());
        }
        let translated = || self.translate(steps, self.program.initializer(self.routine, token)?);
        let constant = || integer(token).or_else(|| self.program.constant(self.routine, &[token]));
        translated().or_else(|| Some(constant()?.to_string()))
    }

    fn is_integer_type(&self, name: &str) -> bool {
        Type::of(name, &self.routine.function, self.program) == Type::Integer
    }
}

/// Whether a name is a later variable of a declaration such as `dim3 block(16, 16), grid(4, 4);`.
fn is_second(body: &[&str], place: usize, name: &str) -> bool {
    let start = || (0..place).rev().take_while(|&index| body[index] != ";").any(|index| body[index] == "dim3");
    body.has_at(place - 1, &[",", name]) && matches!(body.at(place + 1), "(" | "{" | "=") && start()
}
