// Comes after the source, and tells kernmark_signature.h of the vendors' types that the source has included.

#if defined(__CUDA_FP16_TYPES_EXIST__) || (defined(KERNMARK_HIP) && (defined(__HIPCC_RTC__) || defined(HIP_INCLUDE_HIP_HIP_FP16_H)))
template <> struct kernmark_number<__half> : kernmark_f16 {};
#endif

#ifdef __CUDA_BF16_TYPES_EXIST__
template <> struct kernmark_number<__nv_bfloat16> : kernmark_bf16 {};
#endif
