// Stands in for the toolkit's header on the CPU, where kernmark.h already has its contents.
