use kernmark_plugin_api::RSome;

use super::*;

/// The first layer of a ResNet.
fn stem(direction: Direction) -> Conv {
    let axes = vec![Axis { input: 224, filter: 7, pad: 3, stride: 2, dilation: 1 }; 2];
    Conv { direction, data_type: DataType::F32, n: 32, c: 3, k: 64, groups: 1, axes, orders: Default::default() }
}

#[test]
fn both_gradients_name_y_first() {
    let keys = Direction::ALL.map(|direction| stem(direction).key());
    assert_eq!(keys[0], "3-224-224-7x7-64-112-112-32-3x3-2x2-1x1-0-NCHW-FP32-F");
    assert_eq!(keys[1], "64-112-112-7x7-3-224-224-32-3x3-2x2-1x1-0-NCHW-FP32-B");
    assert_eq!(keys[2], "64-112-112-7x7-3-224-224-32-3x3-2x2-1x1-0-NCHW-FP32-W");
}

#[test]
fn a_problem_counts_its_work_and_its_terms() {
    for (direction, terms) in Direction::ALL.into_iter().zip([3 * 7 * 7, 64 * 4 * 4, 32 * 112 * 112]) {
        let problem = stem(direction).problem().unwrap();
        assert_eq!(problem.flops, 2 * 32 * 3 * 64 * 7 * 7 * 112 * 112);
        assert_eq!(problem.bytes, 4 * (32 * 3 * 224 * 224 + 64 * 3 * 7 * 7 + 32 * 64 * 112 * 112));
        assert_eq!(problem.checks[0].terms, RSome(terms));
    }
}

#[test]
fn what_a_stride_skips_is_not_counted_as_read() {
    let axes = vec![Axis { input: 8, stride: 2, ..Axis::FLAT }; 2];
    let bytes = |direction| Conv { n: 1, c: 1, k: 1, axes: axes.clone(), ..stem(direction) }.problem().unwrap().bytes;
    assert_eq!(Direction::ALL.map(bytes), [4 * (16 + 1 + 16), 4 * (64 + 1 + 16), 4 * (16 + 1 + 16)]);
}

#[test]
fn a_transposed_forward_pass_is_a_data_gradient() {
    let axes = vec![Axis { input: 112, ..stem(Direction::Forward).axes[0] }; 2];
    let transposed = Conv { c: 64, k: 3, axes, ..stem(Direction::Forward) };
    assert_eq!(transposed.transposed(&[1, 1]), Ok(stem(Direction::BackwardData)));
    assert!(transposed.transposed(&[1, 2]).unwrap_err().message.contains("output_pad_w is 2"));
}

#[test]
fn a_problem_gives_back_its_convolution() {
    let flat = Conv { groups: 2, c: 6, data_type: DataType::BF16, ..stem(Direction::BackwardWeights) };
    let axes = (1..4).map(|i| Axis { input: 20 + i, filter: 1 + i, pad: 3 - i, stride: i, dilation: 4 - i }).collect();
    let deep = Conv { axes, orders: [Order::ChannelsLast, Order::ChannelsFirst, Order::ChannelsFirst], ..flat };
    for conv in [flat, deep] {
        assert_eq!(Conv::of(&conv.problem().unwrap()), Some(conv));
    }
}
