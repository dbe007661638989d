__device__ void weigh(float* weights, const int* chosen, const km::bf16* logits, int k) {
  float largest = logits[chosen[0]], sum = 0;
  for (int i = 1; i < k; ++i) largest = fmaxf(largest, logits[chosen[i]]);
  for (int i = 0; i < k; ++i) sum += expf(logits[chosen[i]] - largest);
  for (int i = 0; i < k; ++i) weights[i] = expf(logits[chosen[i]] - largest) / sum;
}

// Each expert replaces the weakest one so far. So the result isn't sorted, and later experts win ties.
__global__ void route(int* chosen, float* weights, const km::bf16* logits, int tokens, int experts, int k) {
  const int token = blockIdx.x * blockDim.x + threadIdx.x;
  if (token >= tokens) return;
  chosen += token * k;
  logits += token * experts;
  for (int i = 0; i < k; ++i) chosen[i] = i;
  for (int expert = k; expert < experts; ++expert) {
    int weakest = 0;
    for (int i = 1; i < k; ++i) {
      if (logits[chosen[i]] < logits[chosen[weakest]]) weakest = i;
    }
    if (logits[expert] >= logits[chosen[weakest]]) chosen[weakest] = expert;
  }
  weigh(weights + token * k, chosen, logits, k);
}

// Each round takes the best expert below the previous one. That loses the second of two equal experts.
__global__ void route_by_threshold(int* chosen, float* weights, const km::bf16* logits, int tokens, int experts,
                                   int k) {
  const int token = blockIdx.x * blockDim.x + threadIdx.x;
  if (token >= tokens) return;
  chosen += token * k;
  logits += token * experts;
  float threshold = 3.402823466e38f;
  for (int i = 0; i < k; ++i) {
    float best = -3.402823466e38f;
    chosen[i] = 0;
    for (int expert = 0; expert < experts; ++expert) {
      if (logits[expert] >= threshold || logits[expert] <= best) continue;
      best = logits[expert];
      chosen[i] = expert;
    }
    threshold = best;
  }
  weigh(weights + token * k, chosen, logits, k);
}
