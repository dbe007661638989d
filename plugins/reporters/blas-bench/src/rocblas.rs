//! rocblas-bench's output: a header and a line of values for each result.

use kernmark_gemm_problem::Gemm;
use kernmark_plugin_api::Values;

use crate::columns::{Columns, Measurement, number};

pub fn text(measurements: &[Measurement], options: &Values) -> String {
    measurements.iter().map(|measurement| lines(measurement, options)).collect()
}

fn lines(measurement: &Measurement, options: &Values) -> String {
    let (function, arguments) = function(measurement.gemm);
    let mut columns = Columns::default();
    if options.flag("function") {
        columns.add("function", function);
    }
    if options.flag("types") {
        columns.add_arguments("a_type,b_type,c_type,d_type,compute_type", measurement);
    }
    columns.add_arguments("transA,transB,M,N,K,alpha,lda", measurement);
    columns.add_arguments(arguments, measurement);
    // From here on, each value has a space in front.
    if options.flag("iters") {
        columns.add("cold_iters", format_args!(" {}", measurement.untimed_launches));
        columns.add("hot_iters", format_args!(" {}", measurement.timed_launches));
    }
    columns.add("rocblas-Gflops", format_args!(" {}", measurement.gflops()));
    columns.add("us", format_args!(" {}", number(measurement.time_us)));
    let mut text = format!("{}\n{}\n", columns.header(), columns.values());
    if options.flag("names") {
        text += &measurement.name_line();
    }
    text
}

/// The simplest function that computes this GEMM, and its columns after `lda`.
fn function(gemm: &Gemm) -> (&'static str, &'static str) {
    let is_plain = gemm.output == gemm.compute && gemm.input.bytes() == gemm.output.bytes() && gemm.c == gemm.d;
    let is_batched = gemm.batch != 1;
    match (is_batched, is_plain) {
        (false, true) => ("gemm", "beta,ldb,ldc"),
        (false, false) => ("gemm_ex", "beta,ldb,ldc,ldd,batch_count"),
        (true, true) => ("gemm_strided_batched", "stride_a,beta,ldb,stride_b,ldc,stride_c,batch_count"),
        (true, false) => {
            ("gemm_strided_batched_ex", "stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,stride_d,batch_count")
        }
    }
}
