// Stands in for ROCm's header on the CPU.
#include "kernmark_groups.h"
