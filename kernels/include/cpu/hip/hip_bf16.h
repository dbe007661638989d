// Stands in for ROCm's header on the CPU.
#pragma once

#include "kernmark_bf16.h"

using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;
