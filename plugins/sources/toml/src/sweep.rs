//! Every combination of a problem's shapes, dims, types and labels.

use kernmark_expr::Expr;
use kernmark_plugin_api::{Result, Value, Values};
use toml::Spanned;

use crate::document::Document;
use crate::schema::{Choices, Named, ProblemTable};

/// The most combinations, counted before `when` leaves any out.
const MAX_COMBINATIONS: usize = 10_000;

/// One combination.
pub struct Point<'a> {
    pub origin: String,
    /// Each may name the labels, and the dims before it.
    pub dims: Vec<(&'a Spanned<String>, &'a Expr)>,
    pub labels: Values,
}

/// The combinations. Shapes vary slowest, then dims, types and labels, each in the order written.
pub fn points<'a>(document: &'a Document, table: &'a ProblemTable) -> Result<impl Iterator<Item = Point<'a>>> {
    let types = table.types.iter().map(|(name, all)| (name, all.0.iter().map(|it| it.name().into()).collect()));
    let others = table.labels.iter().map(|(name, all)| (name, all.0.iter().map(|it| it.value()).collect()));
    let labels: Vec<(_, Vec<Value>)> = types.chain(others).collect();
    let label_count = count(labels.iter().map(|label| label.1.len()));
    let shapes = shapes(document, table)?;
    let shape_counts = shapes.iter().map(|(_, dims)| count(dims.iter().map(|dim| dim.1.len())));
    if shape_counts.fold(0, usize::saturating_add).saturating_mul(label_count) > MAX_COMBINATIONS {
        return Err(document.error(
            &table.op,
            format_args!("more than {MAX_COMBINATIONS} combinations; shorten the lists, or list the sizes in `shapes`"),
        ));
    }
    let labels: Vec<Values> = combinations(&labels)
        .map(|chosen| chosen.into_iter().map(|(name, value)| (name.get_ref(), value)).collect())
        .collect();
    let sized = shapes
        .into_iter()
        .flat_map(|(origin, dims)| combinations(&dims).map(|dims| (origin.clone(), dims)).collect::<Vec<_>>());
    Ok(sized.flat_map(move |(origin, dims)| {
        labels.clone().into_iter().map(move |labels| Point { origin: origin.clone(), dims: dims.clone(), labels })
    }))
}

type Dims<'a> = Vec<(&'a Spanned<String>, Vec<&'a Expr>)>;

/// Each listed shape's place, and its dims followed by the common ones. With no list there is one shape.
fn shapes<'a>(document: &Document, table: &'a ProblemTable) -> Result<Vec<(String, Dims<'a>)>> {
    let dims = |named: &'a Named<Choices<Expr>>| named.iter().map(|(name, all)| (name, all.0.iter().collect()));
    let Some(list) = &table.shapes else {
        return Ok(vec![(document.place(&table.op), dims(&table.dims).collect())]);
    };
    let first = list.get_ref().first().ok_or_else(|| document.error(list, "`shapes` is empty; add a shape"))?.get_ref();
    let common_count = count(table.dims.values().map(|all| all.0.len()));
    // Any more are over the limit as well, so they needn't be held.
    let shapes = list.get_ref().iter().take(MAX_COMBINATIONS / common_count + 1).map(|shape| {
        let own = shape.get_ref();
        if own.len() != first.len() || !first.keys().all(|name| own.contains_key(name)) {
            let names: Vec<_> = first.keys().map(|name| name.get_ref().as_str()).collect();
            let message = format!("every shape has to name the dims of the first: {}", names.join(", "));
            return Err(document.error(shape, message));
        }
        let mut own: Dims = dims(own).collect();
        own.sort_by_key(|(name, _)| first.get_index_of(*name));
        Ok((document.place(shape), own.into_iter().chain(dims(&table.dims)).collect()))
    });
    shapes.collect()
}

fn count(lengths: impl Iterator<Item = usize>) -> usize {
    lengths.fold(1, usize::saturating_mul)
}

/// Every way to choose one value for each name, the last varying fastest.
fn combinations<N: Copy, V: Clone>(lists: &[(N, Vec<V>)]) -> impl Iterator<Item = Vec<(N, V)>> {
    let total = count(lists.iter().map(|list| list.1.len()));
    (0..total).map(move |index| {
        let mut period = total;
        let choose = |(name, values): &(N, Vec<V>)| {
            period /= values.len();
            (*name, values[index / period % values.len()].clone())
        };
        lists.iter().map(choose).collect()
    })
}
