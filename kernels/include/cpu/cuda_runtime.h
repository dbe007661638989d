// Stands in for the toolkit's header on the CPU. Every call has ended when it returns, and there is one device.
#pragma once

// nvcc includes these unasked.
#include <assert.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>

#include <new>
#include <utility>

#define CUDART_VERSION 12080
#define CUDART_CB

#include "runtime/errors.h"
#include "runtime/device.h"
#include "runtime/streams.h"
#include "runtime/memory.h"
#include "runtime/copies.h"
#include "runtime/kernels.h"
