// The types and macros of the C library. The types are those of the toolkit's cuda/std headers and of hiprtc.
#pragma once

typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#define KM_INTEGERS(bits, T)                                                \
  typedef signed T int##bits##_t, int_least##bits##_t, int_fast##bits##_t;  \
  typedef unsigned T uint##bits##_t, uint_least##bits##_t, uint_fast##bits##_t; \
  namespace kernmark_std { using ::int##bits##_t; using ::uint##bits##_t; }
KM_INTEGERS(8, char) KM_INTEGERS(16, short) KM_INTEGERS(32, int) KM_INTEGERS(64, long long)
#undef KM_INTEGERS
typedef long long intptr_t, intmax_t;
typedef unsigned long long uintptr_t, uintmax_t;
typedef long ssize_t;

namespace kernmark_std {
using ::intptr_t;
using ::uintptr_t;
using size_t = decltype(sizeof 0);
using ptrdiff_t = decltype((char*)0 - (char*)0);
using nullptr_t = decltype(nullptr);
using ::memcpy;
using ::memset;
using ::printf;
}  // namespace kernmark_std

#ifdef __clang__
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#else
// The toolkit's cuda/std headers define many of these macros again, in other words.
#pragma nv_diag_suppress 47
#define INFINITY (1.f / 0.f)
#define NAN (0.f / 0.f)
#endif
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)

#ifndef NULL
#define NULL __null
#endif
#ifndef offsetof
#define offsetof(type, member) ((size_t)&((type*)0)->member)
#endif
#if !defined(assert) && defined(NDEBUG)
#define assert(...) void()
#elif !defined(assert)
#define assert(...) ((__VA_ARGS__) ? void() : __builtin_trap())
#endif

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define FLT_RADIX 2
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_TRUE_MIN 0x1p-149f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MAX_EXP 128
#define FLT_MIN_EXP (-125)
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_TRUE_MIN 0x1p-1074
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MAX_EXP 1024
#define DBL_MIN_EXP (-1021)

#define CHAR_BIT 8
#define CHAR_MAX (char(-1) < 0 ? SCHAR_MAX : UCHAR_MAX)
#define CHAR_MIN (char(-1) < 0 ? SCHAR_MIN : 0)
#define SCHAR_MAX 0x7f
#define SCHAR_MIN (-SCHAR_MAX - 1)
#define UCHAR_MAX 0xff
#define SHRT_MAX 0x7fff
#define SHRT_MIN (-SHRT_MAX - 1)
#define USHRT_MAX 0xffff
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL
#define LLONG_MAX 0x7fffffffffffffffLL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 0xffffffffffffffffULL
#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LLONG_MAX
#define INT64_MIN LLONG_MIN
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX ULONG_MAX
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
