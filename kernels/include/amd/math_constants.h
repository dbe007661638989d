// Stands in for the toolkit's header on HIP.
#include "kernmark_math_constants.h"
