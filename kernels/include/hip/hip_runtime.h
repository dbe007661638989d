// Stands in for ROCm's header, which hiprtc has built in. On CUDA, portable source needs nothing of it.
