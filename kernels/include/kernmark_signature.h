// Makes the compiler write the types of an entry's parameters into the binary, where the host reads them.
// It comes before the source, and kernmark_entries.h comes after.
#pragma once

// The source's macros may hide any short name by the time that kernmark_entries.h uses these.
template <km::Type T> struct kernmark_type { static constexpr km::u32 code = km::u32(T); };
using kernmark_f16 = kernmark_type<km::Type::f16>;
using kernmark_bf16 = kernmark_type<km::Type::bf16>;

// The code of a number's type, or 0 for any other type.
template <class T> struct kernmark_number { static constexpr km::u32 code = __is_enum(T) ? 1 << 24 | sizeof(T) << 16 : 0; };
template <class T> struct kernmark_number<const T> : kernmark_number<T> {};
template <class T> struct kernmark_number<volatile T> : kernmark_number<T> {};
template <class T> struct kernmark_number<const volatile T> : kernmark_number<T> {};

namespace km {
namespace noise {
struct Real;
}
}

#define KM_NUMBER(T, name) template <> struct kernmark_number<T> : kernmark_type<km::Type::name> {};
KM_NUMBER(double, f64) KM_NUMBER(km::noise::Real, f64) KM_NUMBER(float, f32) KM_NUMBER(km::f16, f16) KM_NUMBER(km::bf16, bf16)
KM_NUMBER(char, i8) KM_NUMBER(km::i8, i8) KM_NUMBER(km::i16, i16) KM_NUMBER(km::i32, i32) KM_NUMBER(long, i64) KM_NUMBER(km::i64, i64)
KM_NUMBER(km::u8, u8) KM_NUMBER(km::u16, u16) KM_NUMBER(km::u32, u32) KM_NUMBER(unsigned long, u64) KM_NUMBER(km::u64, u64)
#undef KM_NUMBER
template <> struct kernmark_number<bool> { static constexpr km::u32 code = 1; };

namespace km {
namespace signature {

// The numbers that lie behind a pointer: those of an array, or of a vector such as `float4`.
template <class T, class = void> struct Element { static constexpr u32 code = 0; };
template <class T, class = void> struct Complete : kernmark_number<T> {};
template <class T> struct Complete<T, decltype(void(sizeof(T::x)))> : kernmark_number<decltype(T::x)> {};
template <class T, size_t N> struct Complete<T[N], void> : Complete<T> {};
template <class T> struct Element<T, decltype(void(sizeof(T)))> : Complete<T> {};

// The host's `signature::Word`.
struct Parameter {
  u32 is_pointer, code;
  u64 bytes;
};

template <class T> struct Describe { static constexpr u32 is_pointer = 0, code = kernmark_number<T>::code; };
template <class T> struct Describe<T&> : Describe<T> {};
template <class T> struct Describe<T&&> : Describe<T> {};
template <class T> struct Describe<T*> { static constexpr u32 is_pointer = 1, code = Element<T>::code; };
template <class T, size_t N> struct Describe<T[N]> : Describe<T> {};

// The last item only keeps the array from being empty.
template <class... T> struct List {
  Parameter items[sizeof...(T) + 1] = {{Describe<T>::is_pointer, Describe<T>::code, sizeof(T)}..., {}};
};

template <class Result, class... T> List<T...> of_function(Result (*)(T...));

constexpr bool same_text(const char* a, const char* b) { return *a == *b && (*a == 0 || same_text(a + 1, b + 1)); }

}  // namespace signature
}  // namespace km

#if defined(KERNMARK_CPU) || defined(KERNMARK_OFFLINE)
#define KM_PUBLIC extern "C" __attribute__((visibility("default")))
#else
#define KM_PUBLIC extern "C" __device__
#endif

#define KM_SIGNATURE(symbol, ...) KM_PUBLIC const decltype(km::signature::of_function(__VA_ARGS__)) symbol = {};
#define KM_TYPE_OF(symbol, ...) KM_PUBLIC const km::signature::List<decltype(__VA_ARGS__)> symbol = {};

#define KM_TEXT(...) #__VA_ARGS__
#define KM_EXPANDED_TEXT(...) KM_TEXT(__VA_ARGS__)
#define KM_STILL_IS(name, ...) km::signature::same_text(KM_EXPANDED_TEXT(name), KM_EXPANDED_TEXT(__VA_ARGS__))
