// Stands in for the toolkit's header on HIP, where ROCm and kernmark_amd.h already have what a source may use.
