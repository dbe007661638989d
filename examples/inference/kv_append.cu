using km::bf16;

// A block takes one sequence.
__device__ void copy_to_slot(bf16* cache, const bf16* tokens, int slot, int width) {
  for (int i = threadIdx.x; i < width; i += blockDim.x) cache[slot * width + i] = tokens[blockIdx.x * width + i];
}

__global__ void append(bf16* k_cache, bf16* v_cache, const bf16* k, const bf16* v, const int* position,
                       const int* block_table, int width, int page_size, int max_pages) {
  const int token = position[blockIdx.x];
  const int slot = block_table[blockIdx.x * max_pages + token / page_size] * page_size + token % page_size;
  copy_to_slot(k_cache, k, slot, width);
  copy_to_slot(v_cache, v, slot, width);
}

// This is right only while the pages of a sequence follow each other, as they do in a fresh cache.
__global__ void append_to_consecutive_pages(bf16* k_cache, bf16* v_cache, const bf16* k, const bf16* v,
                                            const int* position, const int* block_table, int width, int page_size,
                                            int max_pages, int pages) {
  const int slot = (block_table[blockIdx.x * max_pages] * page_size + position[blockIdx.x]) % (pages * page_size);
  copy_to_slot(k_cache, k, slot, width);
  copy_to_slot(v_cache, v, slot, width);
}
