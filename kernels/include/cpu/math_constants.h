// Stands in for the toolkit's header on the CPU.
#include "kernmark_math_constants.h"
