use std::collections::BTreeMap;

use kernmark_plugin_api::Result;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const F64: NumberType = NumberType { real: DataType::F64, is_complex: false };

struct Listed(Shape, Vec<(u32, u32, i8)>);

impl Entries for Listed {
    fn shape(&self) -> Shape {
        self.0
    }

    fn add_to<N: Number>(&mut self, bands: &Bands<N>) -> Result<()> {
        let entry = |&(row, column, value): &(_, _, i8)| Entry { row, column, value: N::rounded([value.into(), 0.0]) };
        for chunk in self.1.chunks(7) {
            bands.add(&chunk.iter().map(entry).collect::<Vec<_>>());
        }
        Ok(())
    }
}

#[test]
fn flops_and_bytes_are_counted_as_rocsparse_does() {
    let counts = |product: Product| {
        let wide = &mut Listed(Shape { rows: 2, cols: 5 }, vec![(0, 0, 1), (0, 4, 2), (1, 1, 0)]);
        let problem = product.problem(Matrix::new(wide, product.number).unwrap()).unwrap();
        assert_eq!(Product::of(&problem), Some(product));
        (problem.flops, problem.bytes)
    };
    let plain =
        Product { number: F64, index: DataType::I32, operation: Operation::None, dense: None, alpha: 1.0, beta: 0.0 };
    assert_eq!(counts(plain), (6, 4 * (3 + 3) + 8 * (3 + 5 + 2)));
    let transposed = Product { operation: Operation::Transpose, beta: 2.0, ..plain };
    let complex = Product { number: NumberType { is_complex: true, ..F64 }, index: DataType::I64, ..transposed };
    assert_eq!(counts(complex), (6 + 2, 8 * (3 + 3) + 16 * (3 + 5 + 2 + 2)));
    let spmm = Product { dense: Some(Dense { n: 10, is_row_major: false }), ..transposed };
    assert_eq!(counts(spmm), (60 + 50, 4 * (3 + 3) + 8 * (3 + 20 + 50 + 50)));
}

#[test]
fn a_laplacian_links_each_point_to_its_neighbours() {
    for axes in [2, 3] {
        let apart =
            |a: u32, b: u32| (0..axes).map(|axis| (a / 4u32.pow(axis) % 4).abs_diff(b / 4u32.pow(axis) % 4)).sum();
        let places = (0..4u32.pow(axes)).flat_map(|row| (0..4u32.pow(axes)).map(move |column| (row, column)));
        let expected = places.filter_map(|(row, column)| match apart(row, column) {
            0u32 => Some((row, column, [f64::from(2 * axes), 0.0])),
            1 => Some((row, column, [-1.0, 0.0])),
            _ => None,
        });
        assert!(Matrix::new(&mut Laplacian::new(axes, 4).unwrap(), F64).unwrap().entries().eq(expected));
    }
}

#[test]
fn the_lengths_of_a_power_law_fall_with_its_exponent() {
    let matrix = Matrix::new(&mut PowerLaw::new(20_000, 2, 3.0, 1).unwrap(), F64).unwrap();
    let mut lengths = vec![0; 20_000];
    for (row, ..) in matrix.entries() {
        lengths[row as usize] += 1;
    }
    for (least, expected) in [(2, 20_000.0), (4, 5000.0), (16, 312.5)] {
        let count = lengths.iter().filter(|&&length| length >= least).count() as f64;
        assert!((count - expected).abs() < 4.0 * f64::sqrt(expected), "{count} rows of {least} or more");
    }
    assert_eq!(matrix.repeats, 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn entries_in_any_order_are_sorted_and_added_up(
        (rows, entries) in prop_oneof![1..9u32, 9..600u32].prop_flat_map(|rows| {
            (Just(rows), proptest::collection::vec((0..rows, 0..30u32, any::<i8>()), 0..200))
        }),
    ) {
        let mut sums = BTreeMap::<_, f64>::new();
        for &(row, column, value) in &entries {
            *sums.entry((row, column)).or_default() += f64::from(value);
        }
        let matrix = Matrix::new(&mut Listed(Shape { rows, cols: 30 }, entries.clone()), F64).unwrap();
        prop_assert_eq!(matrix.repeats as usize, entries.len() - sums.len());
        prop_assert!(matrix.entries().eq(sums.into_iter().map(|((row, column), sum)| (row, column, [sum, 0.0]))));
    }
}
