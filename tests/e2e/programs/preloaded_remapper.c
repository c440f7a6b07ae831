/* Stands in for iodlr's liblppreload.so, and remaps one page of the program that loads it. */
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

int t_inside(void);

__attribute__((constructor)) void MapStaticCodeToLargePages(void)
{
	char copy[PAGE];

	memcpy(copy, t_inside, PAGE);
	memcpy(mmap(t_inside, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
	       copy, PAGE);
}
