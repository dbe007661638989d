fn main() {
    // NVRTC has to find the one in `opened_files.rs`.
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=fopen");
    // These are embedded: the stock kernels, and what `kernmark new` writes.
    for folder in ["kernels", "templates", "plugin-api", "plugin-kit", "libs/ops/gemm"] {
        println!("cargo::rerun-if-changed=../{folder}");
    }
}
