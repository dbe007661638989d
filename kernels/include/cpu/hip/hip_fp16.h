// Stands in for ROCm's header on the CPU.
#include "cuda_fp16.h"
