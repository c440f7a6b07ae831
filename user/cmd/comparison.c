#include "cmd/comparison.h"

#include <string.h>

#include "base/error.h"

static int read_side(struct own_times *times, struct trace_input *input, char **path)
{
	own_times_init(times, &input->catalog);
	TRY(trace_input_open(input, &(struct operands){ .items = path, .count = 1 }));
	TRY(trace_input_read(input, own_times_sink(times)));
	if (input->catalog.clock == CLOCK_IS_NONE || input->catalog.has_made_up_times)
		return fail(EINVAL, "%s has no times to compare; name a trace that has",
			    input->name);
	return own_times_finish(times);
}

int comparison_read(struct comparison *comparison, struct trace_input *before,
		    struct trace_input *after, const struct operands *operands)
{
	if (strcmp(operands->items[0], "-") == 0 && strcmp(operands->items[1], "-") == 0) {
		error_set("only one trace can come from standard input; name a file for the other");
		exit(command_failed(STATUS_USAGE));
	}
	TRY(read_side(&comparison->before, before, operands->items));
	TRY(read_side(&comparison->after, after, operands->items + 1));
	if ((before->catalog.clock == CLOCK_IS_CPU) != (after->catalog.clock == CLOCK_IS_CPU))
		return fail(EINVAL, "one trace has only CPU times, and the other has wall times; "
				    "record both with the same --clock");
	return difference_init(&comparison->difference, &comparison->before, &comparison->after);
}

void comparison_deinit(struct comparison *comparison)
{
	difference_deinit(&comparison->difference);
	own_times_deinit(&comparison->before);
	own_times_deinit(&comparison->after);
}
