// What kernels use of the standard library, for NVRTC and hiprtc, which have none of its headers. It comes before a
// source that doesn't compile without it, and the headers themselves are then empty.
#pragma once

// A qualified name is looked up here only if the compiler or the source hasn't put it into `std` itself.
namespace kernmark_std {}
namespace std { using namespace kernmark_std; }

#include "kernmark_c.h"
#include "kernmark_traits.h"
#include "kernmark_numbers.h"
#include "kernmark_utilities.h"
