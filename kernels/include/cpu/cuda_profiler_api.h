// Stands in for the toolkit's header on the CPU.
#include "cuda_runtime.h"
