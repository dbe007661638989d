// Stands in for the toolkit's header on HIP.
#pragma once

#include "kernmark_bf16.h"

template <> struct km::amd::Bits<__nv_bfloat16> { using Type = km::u16; };
template <> struct km::amd::Bits<__nv_bfloat162> { using Type = km::u32; };
