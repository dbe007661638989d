use std::collections::BTreeSet;

use kernmark_plugin_api::Contents;

use super::*;

fn parsed(pairs: &str) -> Result<Problem> {
    let operation = crate::Operation::named("spmm").unwrap();
    let mut given = Fields::default();
    for (key, value) in pairs.split(',').filter_map(|pair| pair.split_once('=')) {
        given.set(operation.field(key).unwrap(), value);
    }
    spmv(&given)
}

#[test]
fn a_key_covers_the_product_and_the_contents() {
    let changes = "seed=0 seed=1 type=f64 type=cf32 type=cf32,trans=C type=cf32,trans=T index=i64 trans=T alpha=2 beta=2 \
                   n=1 n=2 n=2,order=column";
    let problems: Vec<_> =
        changes.split(' ').map(|change| parsed(&format!("matrix=power-law,size=4,{change}"))).collect();
    let keys: BTreeSet<_> = problems.iter().map(|problem| &problem.as_ref().unwrap().key).collect();
    assert_eq!(keys.len(), problems.len(), "{keys:#?}");
    assert_eq!(parsed("matrix=laplace2d,size=3,trans=C"), parsed("matrix=laplace2d,size=3,trans=T"));
}

#[test]
fn keys_stay_as_databases_have_them() {
    let key = parsed("matrix=power-law,size=1000,n=8,trans=T,beta=0.5").unwrap().key;
    assert_eq!(key, "spmm-f32-i32-T-1000x1000-nnz10511-n8-row-beta0.5-f65ac0746f5b");
}

#[test]
fn wide_indices_hold_the_same_numbers() {
    let problem = parsed("matrix=laplace2d,size=2,index_type=i64").unwrap();
    let expected = [0u64, 3, 6, 9, 12].map(u64::to_le_bytes).concat();
    assert_eq!(problem.tensor("offsets").unwrap().contents, Contents::Data(expected.into()));
}

#[test]
fn errors_name_the_cause() {
    for (pairs, cause) in [
        ("matrix=a.mtx", "give its path as the input"),
        ("matrix=laplace2d", "`size` needs a value"),
        ("matrix=laplace2d,size=4,seed=1", "a Laplacian has no `seed`"),
        ("matrix=laplace3d,size=1e9", "rows are over the limit"),
        ("matrix=laplace3d,size=1000", "6994000000 entries are over the limit"),
        ("matrix=power-law,size=1e6,exponent=1.01", "entries are over the limit"),
        ("matrix=power-law,size=9,exponent=1", "must be above 1"),
        ("matrix=laplace2d,size=4,type=f16", "type: `f16` is not f32, f64"),
        ("matrix=laplace2d,size=4,index=u16", "not i32 or i64"),
        ("matrix=laplace2d,size=4,order=row", "give its `n` too"),
        ("matrix=laplace2d,size=4,n=1e12", "vectors are over the limit"),
        ("matrix=laplace2d,size=4,alpha=1e300", "alpha is 1e300"),
    ] {
        let error = parsed(pairs).unwrap_err();
        assert!(error.message.contains(cause), "{pairs}: {error}");
    }
}
