//! Builds a convolution from fields.

use kernmark_conv_problem::{AXES, Axis, Conv, Direction, Order};
use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::{DataType, Error, Problem, Result};

use crate::{Field, Fields, Vocabulary};

const AS_FILTER: Option<&str> = Some("as filter");
const AS_PAD: Option<&str> = Some("as pad");
const AS_STRIDE: Option<&str> = Some("as stride");
const AS_DILATION: Option<&str> = Some("as dilation");
const AS_OUTPUT_PAD: Option<&str> = Some("as output_pad");
const AS_LAYOUT: Option<&str> = Some("as layout");

pub const FIELDS: &[Field] = &[
    Field::new("n", &["batch", "batchsize"], None),
    Field::new("c", &["inchannels", "cin"], None),
    Field::new("k", &["outchannels", "cout"], None),
    Field::new("d", &["ind", "depth"], Some("none, for a 2D convolution")),
    Field::new("h", &["inh", "height"], None),
    Field::new("w", &["inw", "width"], None),
    Field::new("filter", &["filtersize", "kernelsize"], Some("each axis needs its own")),
    Field::new("filter_d", &["fild", "kerneld", "fd", "kd"], AS_FILTER),
    Field::new("filter_h", &["filh", "kernelh", "fh", "kh", "r"], AS_FILTER),
    Field::new("filter_w", &["filw", "kernelw", "fw", "kw", "s"], AS_FILTER),
    Field::new("pad", &["padding"], Some("0")),
    Field::new("pad_d", &["paddingd", "pd"], AS_PAD),
    Field::new("pad_h", &["paddingh", "ph"], AS_PAD),
    Field::new("pad_w", &["paddingw", "pw"], AS_PAD),
    Field::new("stride", &[], Some("1")),
    Field::new("stride_d", &["convstrided", "sd"], AS_STRIDE),
    Field::new("stride_h", &["convstrideh", "sh", "u"], AS_STRIDE),
    Field::new("stride_w", &["convstridew", "sw", "v"], AS_STRIDE),
    Field::new("dilation", &[], Some("1")),
    Field::new("dilation_d", &[], AS_DILATION),
    Field::new("dilation_h", &[], AS_DILATION),
    Field::new("dilation_w", &[], AS_DILATION),
    Field::new("groups", &["g", "groupcount"], Some("1")),
    Field::new("direction", &["dir", "pass"], Some("forward")),
    Field::new("type", &["dtype", "datatype", "precision"], Some("f32")),
    Field::new("layout", &["memoryformat"], Some("NCHW")),
    Field::new("x_layout", &["inlayout"], AS_LAYOUT),
    Field::new("w_layout", &["fillayout", "filterlayout"], AS_LAYOUT),
    Field::new("y_layout", &["outlayout"], AS_LAYOUT),
    Field::new("transposed", &["transpose", "trans"], Some("false")),
    Field::new("output_pad", &["outputpadding"], Some("0")),
    Field::new("output_pad_d", &["transoutputpadd"], AS_OUTPUT_PAD),
    Field::new("output_pad_h", &["transoutputpadh"], AS_OUTPUT_PAD),
    Field::new("output_pad_w", &["transoutputpadw"], AS_OUTPUT_PAD),
    Field::new("calls", &["count", "callcount"], Some("1")),
];

#[rustfmt::skip]
pub const VOCABULARY: Vocabulary = Vocabulary {
    switches: &["bias", "pad", "pads", "padding", "p", "q", "trans", "transposed", "deconv", "depthwise", "forw", "relu"],
    factors: &[
        "stride", "strides", "dilation", "dilations", "dil", "dilate", "group", "groups", "kernel", "filter", "t", "z",
    ],
    choices: &["layout", "direction", "act", "activation", "epilogue"],
    is_term: |cell| cell.len() > 1 && (direction(cell).is_ok() || order(cell).is_ok() || cell == "trans"),
    ..Vocabulary::EMPTY
};

pub fn build(fields: &Fields) -> Result<Problem> {
    let is_flat = fields.text("d").is_none();
    if is_flat && fields.whole("filter_d")?.is_some_and(|filter| filter != 1) {
        return Err(Error::input("`filter_d` makes this 3D, so `d` needs a value"));
    }
    let letters = if is_flat { &AXES[1..] } else { &AXES[..] };
    let mut conv = Conv {
        direction: fields.get("direction", direction)?.unwrap_or(Direction::Forward),
        data_type: fields.get("type", spelling::data_type)?.unwrap_or(DataType::F32),
        n: fields.size("n")?,
        c: fields.size("c")?,
        k: fields.size("k")?,
        groups: fields.whole("groups")?.unwrap_or(1),
        axes: letters.iter().map(|letter| axis(fields, letter)).collect::<Result<_>>()?,
        orders: [layout(fields, "x_layout")?, layout(fields, "w_layout")?, layout(fields, "y_layout")?],
    };
    let mut output_pads = Vec::new();
    for letter in letters {
        output_pads.push(along(fields, "output_pad", letter)?.unwrap_or(0));
    }
    if fields.get("transposed", spelling::flag)?.unwrap_or(false) {
        conv = conv.transposed(&output_pads)?;
    } else if output_pads.iter().any(|&pad| pad != 0) {
        return Err(Error::input("`output_pad` needs `transposed=true`"));
    }
    Ok(Problem { calls: fields.calls()?, ..conv.problem()? })
}

fn axis(fields: &Fields, letter: &str) -> Result<Axis> {
    let no_filter = || Error::input(format_args!("`filter` or `filter_{letter}` needs a value"));
    Ok(Axis {
        input: fields.size(letter)?,
        filter: along(fields, "filter", letter)?.ok_or_else(no_filter)?,
        pad: along(fields, "pad", letter)?.unwrap_or(0),
        stride: along(fields, "stride", letter)?.unwrap_or(1),
        dilation: along(fields, "dilation", letter)?.unwrap_or(1),
    })
}

/// The value of a field for one axis, such as `pad_h`, or else that for all axes, such as `pad`.
fn along(fields: &Fields, name: &str, letter: &str) -> Result<Option<u64>> {
    let own = fields.whole(&format!("{name}_{letter}"))?;
    Ok(own.or(fields.whole(name)?))
}

/// The layout of one tensor, or else that of all tensors.
fn layout(fields: &Fields, name: &str) -> Result<Order> {
    let own = fields.get(name, order)?;
    Ok(own.or(fields.get("layout", order)?).unwrap_or_default())
}

fn direction(text: &str) -> Result<Direction> {
    Ok(match crate::bare(text).as_str() {
        "forward" | "fwd" | "fprop" | "f" => Direction::Forward,
        "backwarddata" | "bwddata" | "bwd" | "dgrad" | "b" => Direction::BackwardData,
        "backwardweights" | "bwdweights" | "wrw" | "wgrad" | "w" => Direction::BackwardWeights,
        _ => {
            let known = "forward, backward_data or backward_weights";
            return Err(Error::input(format_args!("unknown direction {}; use {known}", quoted(text))));
        }
    })
}

fn order(text: &str) -> Result<Order> {
    match crate::bare(text).as_str() {
        "channelsfirst" => Ok(Order::ChannelsFirst),
        "channelslast" => Ok(Order::ChannelsLast),
        name => Order::named(name).ok_or_else(|| {
            Error::input(format_args!("unknown layout {}; use NCHW, NHWC, NCDHW or NDHWC", quoted(text)))
        }),
    }
}
