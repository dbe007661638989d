// CUDA's integer functions on the CPU. Those with `<int = 0>` are templates so that a source may define its own.
#pragma once

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }

template <int = 0> int __mulhi(int a, int b) { return (long long)a * b >> 32; }
template <int = 0> long long __mul64hi(long long a, long long b) { return (__int128_t)a * b >> 64; }
template <int = 0> int __mul24(int a, int b) { return (long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8); }
template <int = 0> unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
template <int = 0> unsigned __sad(int a, int b, unsigned sum) { return sum + unsigned(max(a, b)) - unsigned(min(a, b)); }
template <int = 0> unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }
template <int = 0> unsigned umin(unsigned a, unsigned b) { return min(a, b); }
template <int = 0> unsigned umax(unsigned a, unsigned b) { return max(a, b); }

template <int = 0> unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
template <int Unused = 0> unsigned __brev(unsigned x) { return __brevll<Unused>(x) >> 32; }

namespace km::cpu {

inline unsigned long long joined(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }

template <class Byte> unsigned dot_of_bytes(unsigned a, unsigned b) {
  unsigned sum = 0;
  for (int shift = 0; shift < 32; shift += 8) sum += Byte(a >> shift) * Byte(b >> shift);
  return sum;
}

}  // namespace km::cpu

template <int = 0> unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return km::cpu::joined(low, high) << by % 32 >> 32; }
template <int = 0> unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return km::cpu::joined(low, high) >> by % 32; }
template <int = 0> unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) { return by < 32 ? __funnelshift_l(low, high, by) : low; }
template <int = 0> unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) { return by < 32 ? __funnelshift_r(low, high, by) : high; }

template <int = 0> unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned result = 0;
  for (int byte = 0; byte < 4; ++byte) result |= (km::cpu::joined(low, high) >> 8 * (selectors >> 4 * byte & 7) & 0xff) << 8 * byte;
  return result;
}

template <int = 0> int __dp4a(int a, int b, int sum) { return sum + km::cpu::dot_of_bytes<signed char>(a, b); }
template <int = 0> unsigned __dp4a(unsigned a, unsigned b, unsigned sum) { return sum + km::cpu::dot_of_bytes<unsigned char>(a, b); }
template <int = 0> int __dp4a(char4 a, char4 b, int sum) { return __dp4a(km::cpu::parameter<int>(&a), km::cpu::parameter<int>(&b), sum); }
template <int = 0> unsigned __dp4a(uchar4 a, uchar4 b, unsigned sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
