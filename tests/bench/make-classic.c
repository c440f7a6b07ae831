/*
 * make-classic RECORDS: prints a classic trace with both clocks, shaped like an app's: 8 threads
 * that take turns, 4,000 methods of which a few make most calls, and stacks up to 40 deep.
 */
#include <stdio.h>
#include <stdlib.h>

#include "format/bytes.h"
#include "format/classic.h"
#include "random.h"

#define THREADS 8
#define METHODS 4000
#define DEEPEST 40
#define MEAN_TURN 200
#define LONGEST_STEP 8 /* microseconds */

struct thread {
	uint32_t open[DEEPEST], depth, cpu;
};

static void write_start(uint64_t records)
{
	uint8_t header[CLASSIC_HEADER_SIZE] = "SLOW\3\0\40";

	printf("*version\n3\ndata-file-overflow=false\nclock=dual\nelapsed-time-usec=%lu\n"
	       "num-method-calls=%lu\nvm=art\n*threads\n",
	       records * LONGEST_STEP, records);
	for (int i = 1; i <= THREADS; i++)
		printf("%d\tthread-%d\n", i, i);
	puts("*methods");
	for (int i = 1; i <= METHODS; i++)
		printf("0x%x\tcom.example.Class%d\tmethod%d\t(I)V\tClass%d.java\t1\n", 4 * i,
		       i / 10, i, i / 10);
	puts("*end");
	header[16] = CLASSIC_TWO_CLOCK_RECORD;
	fwrite(header, 1, sizeof(header), stdout);
}

/* Each method has four callees. */
static uint32_t next_word(struct thread *thread, uint64_t *seed)
{
	if (random_below(seed, DEEPEST) < thread->depth)
		return thread->open[--thread->depth] | 1;

	uint64_t site = thread->depth ? thread->open[thread->depth - 1] * 4 + random_below(seed, 4)
				      : random_next(seed);
	uint64_t bound = 1 + random_below(&site, METHODS);

	return thread->open[thread->depth++] = 4 * (1 + (uint32_t)random_below(&site, bound));
}

int main(int count, char **arguments)
{
	uint64_t records = count == 2 ? strtoull(arguments[1], NULL, 10) : 0, seed = 1, time = 0,
		 current = 0;
	static struct thread threads[THREADS];

	if (!records) {
		fputs("usage: make-classic RECORDS > FILE\n", stderr);
		return 2;
	}
	write_start(records);
	for (uint64_t i = 0; i < records; i++) {
		uint64_t step = 1 + random_below(&seed, LONGEST_STEP);
		uint8_t record[CLASSIC_TWO_CLOCK_RECORD], *at;

		current = random_below(&seed, MEAN_TURN) ? current : random_below(&seed, THREADS);
		at = put_unsigned(put_unsigned(record, current + 1, 2),
				  next_word(&threads[current], &seed), 4);
		put_unsigned(put_unsigned(at, threads[current].cpu += (uint32_t)step, 4),
			     time += step, 4);
		fwrite_unlocked(record, 1, sizeof(record), stdout);
	}
	return fflush(stdout) != 0 || ferror(stdout);
}
