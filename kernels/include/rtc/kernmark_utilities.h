// The parts of <algorithm>, <utility> and <array> that kernels use.
#pragma once

#include "kernmark_traits.h"

namespace kernmark_std {

template <class T> __device__ constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> __device__ constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> __device__ constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return value < low ? low : high < value ? high : value;
}

template <class T> __device__ constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <class T> __device__ constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }

template <class T> __device__ constexpr void swap(T& a, T& b) {
  T first = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(first);
}

template <class A, class B> struct pair {
  A first;
  B second;
};
template <class A, class B> __device__ constexpr pair<A, B> make_pair(A first, B second) { return {first, second}; }

template <class T, T... Values> struct integer_sequence {
  static __device__ constexpr size_t size() { return sizeof...(Values); }
};
template <class T, size_t Count, T... Last> struct Counted : Counted<T, Count - 1, T(Count - 1), Last...> {};
template <class T, T... Values> struct Counted<T, 0, Values...> : type_identity<integer_sequence<T, Values...>> {};
template <class T, T Count> using make_integer_sequence = typename Counted<T, Count>::type;
template <size_t... Values> using index_sequence = integer_sequence<size_t, Values...>;
template <size_t Count> using make_index_sequence = make_integer_sequence<size_t, Count>;

template <class T, size_t Count> struct array {
  T elements[Count];

  using value_type = T;
  static __device__ constexpr size_t size() { return Count; }
  __device__ constexpr T& operator[](size_t index) { return elements[index]; }
  __device__ constexpr const T& operator[](size_t index) const { return elements[index]; }
  __device__ constexpr T* data() { return elements; }
  __device__ constexpr const T* data() const { return elements; }
  __device__ constexpr T* begin() { return elements; }
  __device__ constexpr const T* begin() const { return elements; }
  __device__ constexpr T* end() { return elements + Count; }
  __device__ constexpr const T* end() const { return elements + Count; }
};

}  // namespace kernmark_std
