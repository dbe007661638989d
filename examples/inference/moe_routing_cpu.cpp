#include <math.h>

// The experts come in falling order, and the first of equal ones wins.
void route_cpu(int* chosen, double* weights, const double* logits, int tokens, int experts, int k) {
  for (int token = 0; token < tokens; ++token, chosen += k, weights += k, logits += experts) {
    double sum = 0;
    for (int i = 0; i < k; ++i) {
      int best = -1;
      for (int expert = 0; expert < experts; ++expert) {
        bool is_free = true;
        for (int j = 0; j < i; ++j) is_free &= chosen[j] != expert;
        if (is_free && (best < 0 || logits[expert] > logits[best])) best = expert;
      }
      chosen[i] = best;
      sum += weights[i] = exp(logits[best] - logits[chosen[0]]);
    }
    for (int i = 0; i < k; ++i) weights[i] /= sum;
  }
}
