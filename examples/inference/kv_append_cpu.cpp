// A sequence holds no pages beyond the one with its position.
void release_unused_pages(int* block_table, const int* position, int seqs, int page_size, int max_pages) {
  for (int seq = 0; seq < seqs; ++seq) {
    for (int i = position[seq] / page_size + 1; i < max_pages; ++i) block_table[seq * max_pages + i] = -1;
  }
}

void append_cpu(double* k_cache, double* v_cache, const double* k, const double* v, const int* position,
                const int* block_table, int seqs, int width, int page_size, int max_pages) {
  for (int seq = 0; seq < seqs; ++seq) {
    const int page = block_table[seq * max_pages + position[seq] / page_size];
    const int slot = page * page_size + position[seq] % page_size;
    for (int i = 0; i < width; ++i) {
      k_cache[slot * width + i] = k[seq * width + i];
      v_cache[slot * width + i] = v[seq * width + i];
    }
  }
}
