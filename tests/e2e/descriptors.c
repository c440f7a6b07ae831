#include "harness.h"

E2E_SUITE(descriptors);

/* Each limit runs out at another step, until one is enough. */
Test(descriptors, running_out_is_blamed_on_the_limit)
{
	int limit = 12;

	for (;; limit += limit < 52 ? 10 : 3 + limit / 100) {
		struct outcome outcome =
			run("sh -c 'ulimit -n %d; exec $TRACER -- $PROGRAMS/busy'", limit);

		if (outcome.status == 0)
			break;
		assert_contains(outcome.err,
				text("the limit is %d; raise it with 'ulimit -n'", limit));
	}
	cr_assert_gt(limit, 12);
}
