//! Owning wrappers around cuSPARSE's objects. All of this crate's `unsafe` is here.

use std::ffi::c_void;
use std::ptr;

use cudarc::cusparse::sys;
use kernmark_plugin_api::{DataType, Result, Value};
use kernmark_sparse_problem::{Dense, NumberType, Operation, Product};
use kernmark_symbols::{Symbol, check_status};

pub use sys::{cusparseSpMMAlg_t as SpmmAlgorithm, cusparseSpMVAlg_t as SpmvAlgorithm};

/// Calls a function of the library that the host has loaded, and turns its status into an error that names it.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        kernmark_symbols::call!(sys::$function $arguments -> u32)
            .and_then(|status| check(stringify!($function), status))
    };
}

fn check(call: &str, status: u32) -> Result<()> {
    // SAFETY: `cusparseGetErrorName` takes a status, and returns a static string.
    unsafe { check_status(call, status, "cusparseGetErrorName") }
}

/// Whether the library has the newest function that is called here.
pub fn is_recent() -> bool {
    Symbol::new("cusparseSpMV_preprocess").address().is_ok()
}

/// Defines the owner of an object.
macro_rules! owner {
    ($name:ident($raw:ident), $destroy:ident) => {
        pub struct $name(sys::$raw);

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this is the object's only owner. A failure would merely leak it.
                let _ = unsafe { call!($destroy(self.0)) };
            }
        }
    };
}

owner!(Handle(cusparseHandle_t), cusparseDestroy);
owner!(Csr(cusparseSpMatDescr_t), cusparseDestroySpMat);
owner!(Vector(cusparseDnVecDescr_t), cusparseDestroyDnVec);
owner!(Matrix(cusparseDnMatDescr_t), cusparseDestroyDnMat);

impl Handle {
    /// A handle for the current context, whose work goes to the host's stream.
    pub fn new(stream: usize) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the library writes one handle.
        unsafe { call!(cusparseCreate(&mut raw)) }?;
        let handle = Self(raw);
        // SAFETY: the handle is alive, and the stream is the host's.
        unsafe { call!(cusparseSetStream(handle.0, stream as _)) }?;
        Ok(handle)
    }

    /// The library's version, as in `12.6.3`.
    pub fn version(&self) -> Result<String> {
        let mut number = 0;
        // SAFETY: the handle is alive, and the library writes one integer.
        unsafe { call!(cusparseGetVersion(self.0, &mut number)) }?;
        Ok(format!("{}.{}.{}", number / 1000, number / 100 % 10, number % 100))
    }
}

fn element_type(number: NumberType) -> sys::cudaDataType {
    match (number.real, number.is_complex) {
        (DataType::F32, false) => sys::cudaDataType::CUDA_R_32F,
        (DataType::F32, true) => sys::cudaDataType::CUDA_C_32F,
        (_, false) => sys::cudaDataType::CUDA_R_64F,
        (_, true) => sys::cudaDataType::CUDA_C_64F,
    }
}

/// The sizes of a product's matrix, and the addresses of its tensors on the device.
pub struct Tensors {
    pub rows: u64,
    pub cols: u64,
    pub nnz: u64,
    pub offsets: u64,
    pub columns: u64,
    pub values: u64,
    pub x: u64,
    pub y: u64,
}

impl Csr {
    fn new(product: &Product, tensors: &Tensors) -> Result<Self> {
        let [rows, cols, nnz] = [tensors.rows, tensors.cols, tensors.nnz].map(|size| size as i64);
        let offsets = tensors.offsets as *mut c_void;
        let columns = tensors.columns as *mut c_void;
        let values = tensors.values as *mut c_void;
        let index = match product.index {
            DataType::I64 => sys::cusparseIndexType_t::CUSPARSE_INDEX_64I,
            _ => sys::cusparseIndexType_t::CUSPARSE_INDEX_32I,
        };
        let base = sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO;
        let elements = element_type(product.number);
        let mut raw = ptr::null_mut();
        // SAFETY: the library writes one descriptor, and doesn't follow the addresses on the host.
        unsafe {
            call!(cusparseCreateCsr(&mut raw, rows, cols, nnz, offsets, columns, values, index, index, base, elements))
        }?;
        Ok(Self(raw))
    }
}

impl Vector {
    fn new(number: NumberType, length: u64, address: u64) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the library writes one descriptor, and doesn't follow the address on the host.
        unsafe { call!(cusparseCreateDnVec(&mut raw, length as i64, address as _, element_type(number))) }?;
        Ok(Self(raw))
    }
}

impl Matrix {
    fn new(number: NumberType, length: u64, dense: Dense, address: u64) -> Result<Self> {
        let rows = length as i64;
        let cols = dense.n as i64;
        let (ld, order) = if dense.is_row_major {
            (cols, sys::cusparseOrder_t::CUSPARSE_ORDER_ROW)
        } else {
            (rows, sys::cusparseOrder_t::CUSPARSE_ORDER_COL)
        };
        let mut raw = ptr::null_mut();
        // SAFETY: the library writes one descriptor, and doesn't follow the address on the host.
        unsafe { call!(cusparseCreateDnMat(&mut raw, rows, cols, ld, address as _, element_type(number), order)) }?;
        Ok(Self(raw))
    }
}

/// Alpha or beta, with room and alignment for the widest type. An imaginary part is 0.
#[repr(align(16))]
struct Scalar([u8; 16]);

impl Scalar {
    fn new(number: f64, real: DataType) -> Self {
        let bytes = real.encode(&Value::Float(number)).unwrap_or_default();
        Self(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
    }
}

/// One algorithm, under its names for the two operations.
#[derive(Clone, Copy)]
pub struct Algorithm(pub SpmvAlgorithm, pub SpmmAlgorithm);

/// The descriptors of x and y.
enum Operands {
    Vectors(Vector, Vector),
    Matrices(Matrix, Matrix),
}

/// The three calls of an operation, which differ in their last argument.
pub enum Stage<'a> {
    /// Asks for the size of the buffer that the other two calls need.
    Size(&'a mut usize),
    /// Analyses the matrix into the buffer at this address, which has to keep its contents.
    Analyse(u64),
    Multiply(u64),
}

/// A product on given tensors.
pub struct Call {
    product: Product,
    algorithm: Algorithm,
    a: Csr,
    operands: Operands,
    alpha: Scalar,
    beta: Scalar,
}

impl Call {
    pub fn new(product: Product, algorithm: Algorithm, tensors: &Tensors) -> Result<Self> {
        let Tensors { rows, cols, x, y, .. } = *tensors;
        let number = product.number;
        let [x_length, y_length] = product.lengths(rows, cols);
        let operands = match product.dense {
            None => Operands::Vectors(Vector::new(number, x_length, x)?, Vector::new(number, y_length, y)?),
            Some(dense) => {
                Operands::Matrices(Matrix::new(number, x_length, dense, x)?, Matrix::new(number, y_length, dense, y)?)
            }
        };
        Ok(Self {
            product,
            algorithm,
            a: Csr::new(&product, tensors)?,
            operands,
            alpha: Scalar::new(product.alpha, number.real),
            beta: Scalar::new(product.beta, number.real),
        })
    }

    pub fn run(&self, handle: &Handle, stage: Stage) -> Result<()> {
        let plain = sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE;
        let op = match self.product.operation {
            Operation::None => plain,
            Operation::Transpose => sys::cusparseOperation_t::CUSPARSE_OPERATION_TRANSPOSE,
            Operation::ConjugateTranspose => sys::cusparseOperation_t::CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
        };
        let alpha = self.alpha.0.as_ptr().cast();
        let beta = self.beta.0.as_ptr().cast();
        let a = self.a.0;
        let sums = element_type(self.product.number);
        let Algorithm(for_spmv, for_spmm) = self.algorithm;
        macro_rules! either {
            ($spmv:ident, $spmm:ident, $last:expr) => {
                match &self.operands {
                    Operands::Vectors(x, y) => {
                        call!($spmv(handle.0, op, alpha, a, x.0, beta, y.0, sums, for_spmv, $last))
                    }
                    Operands::Matrices(x, y) => {
                        call!($spmm(handle.0, op, plain, alpha, a, x.0, beta, y.0, sums, for_spmm, $last))
                    }
                }
            };
        }
        // SAFETY: the objects are alive, and the scalars are read before the call returns. Only the device follows the
        // addresses, and a wrong one is a fault of its context, which the host survives.
        unsafe {
            match stage {
                Stage::Size(bytes) => either!(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, bytes),
                Stage::Analyse(buffer) => either!(cusparseSpMV_preprocess, cusparseSpMM_preprocess, buffer as _),
                Stage::Multiply(buffer) => either!(cusparseSpMV, cusparseSpMM, buffer as _),
            }
        }
    }
}
