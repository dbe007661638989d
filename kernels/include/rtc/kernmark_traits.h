// The commonest parts of <type_traits>.
#pragma once

namespace kernmark_std {

template <class T, T Value> struct integral_constant {
  static constexpr T value = Value;
  using value_type = T;
  using type = integral_constant;
  __device__ constexpr operator T() const { return Value; }
  __device__ constexpr T operator()() const { return Value; }
};

// hiprtc has its own `integral_constant`, and a tag has to be of that type.
template <bool Value> using bool_constant = std::integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <class T> __device__ T&& declval();

template <class T> struct type_identity { using type = T; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> : type_identity<T> {};
template <bool Condition, class T = void> using enable_if_t = typename enable_if<Condition, T>::type;
template <bool, class A, class B> struct conditional : type_identity<A> {};
template <class A, class B> struct conditional<false, A, B> : type_identity<B> {};
template <bool Condition, class A, class B> using conditional_t = typename conditional<Condition, A, B>::type;

#define KM_TRANSFORM(name, ...)                                       \
  template <class T> struct name : type_identity<__VA_ARGS__> {};     \
  template <class T> using name##_t = typename name<T>::type;
#define KM_CASE(name, From, To) template <class T> struct name<From> : type_identity<To> {};
KM_TRANSFORM(remove_const, T) KM_CASE(remove_const, const T, T)
KM_TRANSFORM(remove_volatile, T) KM_CASE(remove_volatile, volatile T, T)
KM_TRANSFORM(remove_reference, T) KM_CASE(remove_reference, T&, T) KM_CASE(remove_reference, T&&, T)
KM_TRANSFORM(remove_pointer, T) KM_CASE(remove_pointer, T*, T) KM_CASE(remove_pointer, T* const, T) KM_CASE(remove_pointer, T* __restrict__, T)
KM_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
KM_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
KM_TRANSFORM(add_const, const T)
KM_TRANSFORM(add_pointer, remove_reference_t<T>*)
KM_TRANSFORM(underlying_type, __underlying_type(T))
template <class T> __device__ T by_value(T);
KM_TRANSFORM(decay, decltype(by_value(kernmark_std::declval<T>())))
template <> struct decay<void> : type_identity<void> {};
KM_TRANSFORM(make_signed, T) KM_TRANSFORM(make_unsigned, T)
#undef KM_TRANSFORM
#undef KM_CASE

#define KM_SIGNS(T)                                                          \
  template <> struct make_signed<unsigned T> : type_identity<signed T> {};   \
  template <> struct make_unsigned<signed T> : type_identity<unsigned T> {};
KM_SIGNS(char) KM_SIGNS(short) KM_SIGNS(int) KM_SIGNS(long) KM_SIGNS(long long)
#undef KM_SIGNS
template <> struct make_signed<char> : type_identity<signed char> {};
template <> struct make_unsigned<char> : type_identity<unsigned char> {};

template <class T, class... Rest> struct common_type : decay<T> {};
template <class A, class B, class... Rest>
struct common_type<A, B, Rest...> : common_type<decltype(true ? kernmark_std::declval<A>() : kernmark_std::declval<B>()), Rest...> {};
template <class... T> using common_type_t = typename common_type<T...>::type;

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <class A, class B> constexpr bool is_base_of_v = __is_base_of(A, B);
template <class A, class B> struct is_base_of : bool_constant<is_base_of_v<A, B>> {};
template <class A, class B> constexpr bool is_convertible_v = __is_convertible_to(A, B);
template <class A, class B> struct is_convertible : bool_constant<is_convertible_v<A, B>> {};

template <class T, class... Those> constexpr bool is_one_of = (is_same_v<remove_cv_t<T>, Those> || ...);

#define KM_PREDICATE(name, ...)                                 \
  template <class T> constexpr bool name##_v = __VA_ARGS__;     \
  template <class T> struct name : bool_constant<name##_v<T>> {};
KM_PREDICATE(is_void, is_one_of<T, void>)
KM_PREDICATE(is_floating_point, is_one_of<T, float, double>)
KM_PREDICATE(is_unsigned, is_one_of<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> || (is_one_of<T, char> && char(-1) > 0))
KM_PREDICATE(is_integral, is_unsigned_v<T> || is_one_of<T, char, signed char, short, int, long, long long>)
KM_PREDICATE(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
KM_PREDICATE(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
KM_PREDICATE(is_const, !is_same_v<T, remove_const_t<T>>)
KM_PREDICATE(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
KM_PREDICATE(is_reference, !is_same_v<T, remove_reference_t<T>>)
KM_PREDICATE(is_enum, __is_enum(T))
KM_PREDICATE(is_class, __is_class(T))
KM_PREDICATE(is_empty, __is_empty(T))
KM_PREDICATE(is_standard_layout, __is_standard_layout(T))
KM_PREDICATE(is_trivially_copyable, __is_trivially_copyable(T))
#undef KM_PREDICATE

}  // namespace kernmark_std
