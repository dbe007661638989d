//! cuDNN's log. A call is the execution of a graph's plan, or one function of the legacy API.

use indexmap::IndexSet;
use kernmark_conv_problem::{Axis, Conv, Direction, Order};
use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{DataType, Error, Problem, RString, Result};
use kernmark_text::log::Refusal;

use crate::attention;
use crate::call::{Call, Route, missing};
use crate::record::{Fields, Record};

const EXECUTE: &str = "cudnnBackendExecute";
const LEGACY_CONVOLUTIONS: [&str; 3] =
    ["cudnnConvolutionForward", "cudnnConvolutionBackwardData", "cudnnConvolutionBackwardFilter"];
/// A function of the legacy API computes if its name has one of these words, and doesn't begin like `SET_UP`.
const WORK: [&str; 7] = ["Forward", "Backward", "AddTensor", "OpTensor", "ReduceTensor", "TransformTensor", "CTCLoss"];
const SET_UP: [&str; 5] = ["Get", "Set", "Find", "Create", "Destroy"];
/// The names of the descriptors of x, w and y in each direction.
const TENSORS: [(Direction, [&str; 3]); 3] = [
    (Direction::Forward, ["xDesc", "wDesc", "yDesc"]),
    (Direction::BackwardData, ["dxDesc", "wDesc", "dyDesc"]),
    (Direction::BackwardWeights, ["xDesc", "dwDesc", "dyDesc"]),
];

pub fn computes(function: &str) -> bool {
    let name = function.trim_start_matches("cudnn");
    let is_set_up = SET_UP.iter().any(|start| name.starts_with(start));
    function == EXECUTE || (!is_set_up && WORK.iter().any(|word| name.contains(word)))
}

#[derive(Default)]
pub struct Cudnn {
    /// The key of the last call, if that was a legacy convolution.
    last_legacy: Option<RString>,
}

impl Cudnn {
    /// Reads the call of a function that computes. `None` if the record repeats a call.
    pub fn call(&mut self, record: &Record) -> Result<Option<Call>> {
        let arguments = record.arguments();
        // A function logs a second record, with its status, when it returns.
        if !arguments.has("handle") {
            return Ok(None);
        }
        let last_legacy = self.last_legacy.take();
        let problem = if record.function == EXECUTE {
            graph(arguments)
        } else if LEGACY_CONVOLUTIONS.contains(&record.function.as_str()) {
            convolution(arguments).inspect(|problem| self.last_legacy = Some(problem.key.clone()))
        } else {
            Err(Refusal::Unsupported(format!("the function {}", quoted(&record.function))))
        };
        // A legacy function may do its work by executing a plan.
        if record.function == EXECUTE && problem.as_ref().is_ok_and(|it| Some(&it.key) == last_legacy.as_ref()) {
            return Ok(None);
        }
        Call::new(problem, Route::Direct).map(Some)
    }
}

/// One operation of a graph.
pub struct Operation<'a> {
    /// Such as `matmul` or `convolution_forward`.
    pub kind: String,
    pub fields: Fields<'a>,
}

fn graph(arguments: Fields) -> Result<Problem, Refusal> {
    let kind =
        |name: &str| name.trim_start_matches("CUDNN_BACKEND_OPERATION_").trim_end_matches("_DESCRIPTOR").to_lowercase();
    let operations = arguments.descriptors("operation").map(|(name, fields)| Operation { kind: kind(name), fields });
    let operations: Vec<_> = operations.collect();
    if let Some(problem) = attention::problem(&operations) {
        return problem.map_err(Refusal::Unsupported);
    }
    match &operations[..] {
        [] => Err(Refusal::Unsupported("a graph whose operations the log doesn't list".into())),
        [only] if only.kind.starts_with("convolution") => convolution(only.fields),
        _ => {
            let kinds: IndexSet<_> = operations.iter().map(|operation| operation.kind.as_str()).collect();
            Err(Refusal::Unsupported(format!("a graph of {}", quoted(&Vec::from_iter(kinds).join(", ")))))
        }
    }
}

fn convolution(operation: Fields) -> Result<Problem, Refusal> {
    let has_all = |(_, names): &(_, [&str; 3])| names.iter().all(|name| operation.has(name));
    let (direction, names) = TENSORS.into_iter().find(has_all).ok_or_else(|| missing("xDesc"))?;
    let [x, w, y] = names.map(|name| Tensor::named(name, operation));
    let tensors = [x?, w?, y?];
    let [x, w, y] = &tensors;
    if w.data_type != x.data_type || y.data_type != x.data_type {
        return Err(Refusal::Unsupported("a convolution of several types".into()));
    }
    if operation.number("alpha").is_some_and(|it| it != 1.0) || operation.number("beta").is_some_and(|it| it != 0.0) {
        return Err(Refusal::Unsupported("a convolution that scales its output, or adds to it".into()));
    }
    let settings = operation.descriptor("convDesc").ok_or_else(|| missing("convDesc"))?;
    let conv = Conv {
        direction,
        data_type: x.data_type,
        n: x.sizes[0],
        c: x.sizes[1],
        k: w.sizes[0],
        groups: x.sizes[1].checked_div(w.sizes[1]).unwrap_or(0),
        axes: axes(settings, &x.sizes[2..], &w.sizes[2..])?,
        orders: orders(&tensors)?,
    };
    let problem = conv.problem()?;
    if !conv.axes.iter().map(Axis::output).eq(y.sizes[2..].iter().copied()) {
        return Err(Refusal::Unsupported("a convolution whose output is cropped".into()));
    }
    Ok(problem)
}

fn axes(settings: Fields, inputs: &[u64], filters: &[u64]) -> Result<Vec<Axis>, Refusal> {
    let pads = settings.sizes(if settings.has("padA") { "padA" } else { "lowerPadA" })?;
    if settings.has("upperPadA") && settings.sizes("upperPadA")? != pads {
        return Err(Refusal::Unsupported("padding that differs between the sides".into()));
    }
    let strides = settings.sizes("strideA")?;
    let dilations = settings.sizes("dilationA")?;
    if [filters, &pads, &strides, &dilations].iter().any(|list| list.len() != inputs.len()) {
        return Err(Error::input("its descriptors differ in their numbers of axes").into());
    }
    let axis = |i: usize| Axis {
        input: inputs[i],
        filter: filters[i],
        pad: pads[i],
        stride: strides[i],
        dilation: dilations[i],
    };
    Ok((0..inputs.len()).map(axis).collect())
}

/// A tensor with one channel or one pixel is in both orders. It then takes the order of the other tensors.
fn orders(tensors: &[Tensor; 3]) -> Result<[Order; 3], Refusal> {
    let has_channels_last = tensors.iter().any(|tensor| tensor.orders == [Order::ChannelsLast]);
    let usual = if has_channels_last { Order::ChannelsLast } else { Order::ChannelsFirst };
    let [x, w, y] = tensors.each_ref().map(|tensor| match tensor.orders[..] {
        [] => Err(Refusal::Unsupported("a convolution whose tensors aren't packed".into())),
        [only] => Ok(only),
        _ => Ok(usual),
    });
    Ok([x?, w?, y?])
}

struct Tensor {
    data_type: DataType,
    /// There are four or five.
    sizes: Vec<u64>,
    /// The orders in which the tensor is packed.
    orders: Vec<Order>,
}

impl Tensor {
    fn named(name: &str, operation: Fields) -> Result<Self, Refusal> {
        let members = operation.descriptor(name).ok_or_else(|| missing(name))?;
        let data_type = match members.text(if members.has("dataType") { "dataType" } else { "type" })? {
            "CUDNN_DATA_FLOAT" => DataType::F32,
            "CUDNN_DATA_HALF" => DataType::F16,
            "CUDNN_DATA_BFLOAT16" => DataType::BF16,
            other => return Err(Refusal::Unsupported(format!("a convolution in {}", quoted(other)))),
        };
        let sizes = members.sizes("dimA")?;
        if !(4..=5).contains(&sizes.len()) {
            return Err(Refusal::Unsupported(format!("a convolution of tensors with {} axes", sizes.len())));
        }
        // A legacy filter has a format in place of strides.
        let orders = match members.get("format") {
            Some(format) => Order::named(format.trim_start_matches("CUDNN_TENSOR_")).into_iter().collect(),
            None => packed_orders(&sizes, &members.sizes("strideA")?),
        };
        Ok(Self { data_type, sizes, orders })
    }
}

fn packed_orders(sizes: &[u64], strides: &[u64]) -> Vec<Order> {
    let is_packed = |fastest_first: Vec<usize>| {
        let mut packed_stride = 1u64;
        fastest_first.into_iter().all(|axis| {
            let fits = sizes[axis] == 1 || strides.get(axis) == Some(&packed_stride);
            packed_stride = packed_stride.saturating_mul(sizes[axis]);
            fits
        })
    };
    let spatial = || (2..sizes.len()).rev();
    let channels_first = is_packed(spatial().chain([1, 0]).collect()).then_some(Order::ChannelsFirst);
    let channels_last = is_packed([1].into_iter().chain(spatial()).chain([0]).collect()).then_some(Order::ChannelsLast);
    channels_first.into_iter().chain(channels_last).collect()
}
