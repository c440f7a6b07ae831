#include "analysis/difference.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "trace/vocabulary.h"

/* A change is conclusive from this many standard errors, and this share of the larger time. */
#define STANDARD_ERRORS 3
#define LEAST_SHARE 0.2
/* The spread of fewer calls is not known. */
#define FEWEST_CALLS 5
#define FEWEST_REQUESTS 100
/* In a busy thread, what one function gains the others lose, so a loss ranks a little lower. */
#define LOSS_WEIGHT 0.8

static const struct own_time absent;

static bool has_mode(const struct trace_catalog *catalog, const char *mode)
{
	return strcmp(trace_catalog_text(catalog, KEY_MODE) ?: "", mode) == 0;
}

static bool has_every_call(const struct own_times *times)
{
	return !has_mode(times->catalog, MODE_NAME_LONG_RUNNING) &&
	       !has_mode(times->catalog, MODE_NAME_SAMPLE);
}

static bool is_whole_run(const struct trace_catalog *catalog)
{
	return trace_catalog_number(catalog, KEY_WHOLE_RUN) &&
	       !trace_catalog_number(catalog, KEY_OVERWRITTEN);
}

static const struct own_time *find_named(const struct own_times *times, const char *name)
{
	size_t at = vec_partition(&times->list, own, strcmp(own->name, name) < 0);

	return at < times->list.count && strcmp(times->list.items[at].name, name) == 0
		       ? &times->list.items[at]
		       : &absent;
}

static int compare_doubles(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/* How much more work the second did: the median of the functions' ratios of calls, or 0. */
static int find_call_ratio(const struct own_times *before, const struct own_times *after,
			   double *ratio)
{
	AUTO_VEC VEC(double) ratios = { 0 };

	vec_for_each(own, &before->list) {
		uint64_t calls = find_named(after, own->name)->calls;

		if (own->calls >= FEWEST_CALLS && calls >= FEWEST_CALLS)
			TRY(vec_push(&ratios, (double)calls / (double)own->calls));
	}
	vec_sort(&ratios, compare_doubles);
	*ratio = ratios.count ? ratios.items[(ratios.count - 1) / 2] : 0;
	return 0;
}

static double length_of(const struct own_times *times)
{
	return (double)MAX(trace_catalog_elapsed(times->catalog) ?: times->builder.latest, 1);
}

static int choose_basis(struct difference *difference, const struct own_times *before,
			const struct own_times *after)
{
	uint64_t requests_before = trace_catalog_number(before->catalog, KEY_REQUESTS),
		 requests_after = trace_catalog_number(after->catalog, KEY_REQUESTS);
	double call_ratio = 0;

	if (has_every_call(before) && has_every_call(after))
		TRY(find_call_ratio(before, after, &call_ratio));
	if (is_whole_run(before->catalog) && is_whole_run(after->catalog))
		*difference = (struct difference){ .basis = BASIS_WHOLE_RUNS, .scale = 1 };
	else if (call_ratio > 0)
		*difference = (struct difference){ .basis = BASIS_CALLS, .scale = call_ratio };
	else if (MIN(requests_before, requests_after) >= FEWEST_REQUESTS)
		*difference = (struct difference){ .basis = BASIS_REQUESTS,
						   .scale = (double)requests_after /
							    (double)requests_before };
	else
		*difference = (struct difference){ .basis = BASIS_LENGTH,
						   .scale = length_of(after) / length_of(before) };
	return 0;
}

/* Samples, and slow calls, come by chance. Where every call is there, only their lengths vary. */
static double variance_of(const struct own_times *times, const struct own_time *own)
{
	double interval =
		       (double)(trace_catalog_number(times->catalog, KEY_INTERVAL) ?: MILLISECOND),
	       measured = own->measured_squares;

	if (has_every_call(times) && own->calls >= FEWEST_CALLS)
		measured -= own->measured_ns * own->measured_ns / (double)own->calls;
	return MAX(measured, 0) + own->sampled_ns * interval;
}

static int add_change(struct difference *difference, const struct own_times *before,
		      const struct own_times *after, const char *name)
{
	const struct own_time *old = find_named(before, name), *new = find_named(after, name);
	double scale = difference->scale;
	struct change change = { .name = name,
				 .before_ns = scale * (old->measured_ns + old->sampled_ns),
				 .after_ns = new->measured_ns + new->sampled_ns,
				 .calls_before = old->calls,
				 .calls_after = new->calls };
	double size = fabs(change.after_ns - change.before_ns);

	/* Its address is another in each build. */
	if (strstr(name, "+0x") && (old == &absent || new == &absent)) {
		difference->unmatched++;
		return 0;
	}
	change.is_conclusive = size >= LEAST_SHARE * MAX(change.before_ns, change.after_ns) &&
			       size * size > STANDARD_ERRORS * STANDARD_ERRORS *
						     (scale * scale * variance_of(before, old) +
						      variance_of(after, new));
	difference->conclusive += change.is_conclusive;
	return vec_push(&difference->changes, change);
}

static double rank_of(const struct change *change)
{
	double gain = change->after_ns - change->before_ns;

	return gain > 0 ? gain : -gain * LOSS_WEIGHT;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(rank_of(b), rank_of(a)) ?: strcmp(a->name, b->name);
}

int difference_init(struct difference *difference, const struct own_times *before,
		    const struct own_times *after)
{
	TRY(choose_basis(difference, before, after));
	difference->has_every_call = has_every_call(before) && has_every_call(after);
	difference->modes_differ = has_every_call(before) != has_every_call(after) ||
				   has_mode(before->catalog, MODE_NAME_SAMPLE) !=
					   has_mode(after->catalog, MODE_NAME_SAMPLE);
	vec_for_each(own, &before->list)
		TRY(add_change(difference, before, after, own->name));
	vec_for_each(own, &after->list)
		if (find_named(before, own->name) == &absent)
			TRY(add_change(difference, before, after, own->name));
	vec_sort(&difference->changes, compare_changes);
	return 0;
}

void difference_deinit(struct difference *difference)
{
	vec_free(&difference->changes);
}
