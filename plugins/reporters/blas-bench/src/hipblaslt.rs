//! hipblaslt-bench's output: a numbered header and an indented line for each solution, and then the winner's.

use kernmark_plugin_api::Values;

use crate::columns::{Columns, Measurement, number};

const ARGUMENTS: &str = "transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,\
                         ldd,stride_d,a_type,b_type,c_type,d_type,compute_type,scaleA,scaleB,scaleC,scaleD,amaxD,\
                         activation_type,bias_vector,bias_type,rotating_buffer";
/// The program's `GB/s` column is really in GiB/s.
const GIB: f64 = (1u64 << 30) as f64;

/// Formats a problem's measurements, of which the first is the winner's.
pub fn text(measurements: &[Measurement], options: &Values) -> String {
    let blocks: Vec<_> =
        measurements.iter().enumerate().map(|(index, measurement)| lines(index, measurement, options)).collect();
    match &blocks[..] {
        [winner, _, ..] => format!("{}Winner: \n{winner}", blocks.concat()),
        _ => blocks.concat(),
    }
}

fn lines(index: usize, measurement: &Measurement, options: &Values) -> String {
    let mut columns = Columns::default();
    if options.flag("function") {
        columns.add("function", "matmul");
    }
    columns.add_arguments(ARGUMENTS, measurement);
    columns.add("hipblaslt-Gflops", measurement.gflops());
    columns.add("hipblaslt-GB/s", number(measurement.problem.bytes as f64 / GIB / measurement.time_us * 1e6));
    columns.add("us", number(measurement.time_us));
    let mut text = format!("[{index}]:{}\n    {}\n", columns.header(), columns.values());
    if options.flag("names") {
        text += &measurement.name_line();
    }
    text
}
