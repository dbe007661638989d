// Stands in for the toolkit's header on the CPU.
#include "kernmark_bf16.h"
