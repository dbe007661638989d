//! Every combination of a problem's shapes, dims, types and labels.

use kernmark_expr::Expr;
use kernmark_plugin_api::{Result, Value, Values};
use toml::Spanned;

use crate::document::Document;
use crate::schema::{Choices, Label, Named, ProblemTable};

/// The most combinations, counted before `when` leaves any out.
const MAX_COMBINATIONS: usize = 10_000;

/// One combination.
pub struct Point<'a> {
    pub origin: String,
    /// Each dim's name and expression. An expression may use the labels, and the dims before it.
    pub dims: Vec<(Name<'a>, &'a Expr)>,
    pub labels: Values,
}

type Name<'a> = &'a Spanned<String>;

/// A name, and the values that it takes in turn.
struct Axis<'a, V> {
    name: Name<'a>,
    values: Vec<V>,
}

/// One entry of `shapes`, with its own dims followed by the common ones.
struct Shape<'a> {
    origin: String,
    dims: Vec<Axis<'a, &'a Expr>>,
}

/// Lists the combinations. Shapes vary slowest, then dims, types and labels, each in the order written.
pub fn points<'a>(document: &'a Document, table: &'a ProblemTable) -> Result<impl Iterator<Item = Point<'a>>> {
    let mut label_axes = axes(&table.types, |data_type| Value::from(data_type.name()));
    label_axes.extend(axes(&table.labels, Label::value));
    let shapes = shapes(document, table)?;
    let size_count = shapes.iter().map(|shape| count(&shape.dims)).fold(0, usize::saturating_add);
    if size_count.saturating_mul(count(&label_axes)) > MAX_COMBINATIONS {
        return Err(document.error(
            &table.op,
            format_args!("more than {MAX_COMBINATIONS} combinations; shorten the lists, or list the sizes in `shapes`"),
        ));
    }
    let mut all_labels = Vec::new();
    for chosen in combinations(&label_axes) {
        all_labels.push(chosen.into_iter().map(|(name, value)| (name.get_ref(), value)).collect::<Values>());
    }
    let mut unlabelled = Vec::new();
    for shape in shapes {
        for dims in combinations(&shape.dims) {
            unlabelled.push(Point { origin: shape.origin.clone(), dims, labels: Values::new() });
        }
    }
    Ok(unlabelled.into_iter().flat_map(move |point| point.with_each(all_labels.clone())))
}

impl Point<'_> {
    /// A copy of this point for each set of labels.
    fn with_each(self, all_labels: Vec<Values>) -> impl Iterator<Item = Self> {
        all_labels.into_iter().map(move |labels| Point { origin: self.origin.clone(), dims: self.dims.clone(), labels })
    }
}

/// Reads the list of shapes. Without a list there is one shape, which has only the common dims.
fn shapes<'a>(document: &Document, table: &'a ProblemTable) -> Result<Vec<Shape<'a>>> {
    let common_dims = || axes(&table.dims, std::convert::identity);
    let Some(list) = &table.shapes else {
        return Ok(vec![Shape { origin: document.place(&table.op), dims: common_dims() }]);
    };
    let first = list.get_ref().first().ok_or_else(|| document.error(list, "`shapes` is empty; add a shape"))?.get_ref();
    // This many shapes are over the limit already, so any more needn't be held.
    let max_shapes = MAX_COMBINATIONS / count(&common_dims()) + 1;
    let mut shapes = Vec::new();
    for shape in list.get_ref().iter().take(max_shapes) {
        let own = shape.get_ref();
        if own.len() != first.len() || !first.keys().all(|name| own.contains_key(name)) {
            let names: Vec<_> = first.keys().map(|name| name.get_ref().as_str()).collect();
            let message = format!("every shape has to name the dims of the first: {}", names.join(", "));
            return Err(document.error(shape, message));
        }
        let mut dims = axes(own, std::convert::identity);
        dims.sort_by_key(|dim| first.get_index_of(dim.name));
        dims.extend(common_dims());
        shapes.push(Shape { origin: document.place(shape), dims });
    }
    Ok(shapes)
}

/// Makes an axis of each entry of a table, with its values converted.
fn axes<'a, T, V>(table: &'a Named<Choices<T>>, convert: impl Fn(&'a T) -> V) -> Vec<Axis<'a, V>> {
    table.iter().map(|(name, Choices(choices))| Axis { name, values: choices.iter().map(&convert).collect() }).collect()
}

/// The number of combinations.
fn count<V>(axes: &[Axis<V>]) -> usize {
    axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul)
}

/// Every way to choose one value of each axis. The last axis varies fastest.
fn combinations<'a, V: Clone>(axes: &[Axis<'a, V>]) -> impl Iterator<Item = Vec<(Name<'a>, V)>> {
    let total = count(axes);
    (0..total).map(move |index| {
        let mut period = total;
        let mut chosen = Vec::new();
        for Axis { name, values } in axes {
            period /= values.len();
            chosen.push((*name, values[index / period % values.len()].clone()));
        }
        chosen
    })
}
