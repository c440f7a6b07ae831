/* The cache of files, and planning less than a file. */
#include <criterion/criterion.h>
#include <fcntl.h>

#include "base/error.h"
#include "plan/plan.h"

#define SHAPES "build/tests/shapes.so"
#define FILES 40

static struct module *open_as(struct binary_cache *cache, uint64_t inode)
{
	struct module *module;

	cr_assert_eq(binary_cache_open(cache, open(SHAPES, O_RDONLY | O_CLOEXEC),
				       &(struct module_origin){ .path = SHAPES, .inode = inode },
				       &module),
		     0, "%s", error_message());
	return module;
}

Test(files, one_is_read_once_and_freed_when_nothing_holds_it)
{
	struct binary_cache *cache;

	cr_assert_eq(binary_cache_create(false, &cache), 0);

	struct module *held = open_as(cache, 1);

	cr_assert_eq(open_as(cache, 1), held);
	module_release(held);
	for (uint64_t inode = 2; inode < FILES; inode++)
		module_release(open_as(cache, inode));
	cr_assert_null(binary_cache_find(cache, 0, 2));
	cr_assert_lt(binary_cache_count(cache), FILES / 2);
	cr_assert_eq(binary_cache_find(cache, 0, 1), held);
	binary_cache_destroy(cache);
}

Test(files, a_function_planned_alone_gets_the_sites_that_it_gets_with_its_file)
{
	static const struct selection everything;
	struct plan_options options = { .selection = &everything, .exits = EXITS_INSTRUCTION };
	AUTO(image) image = NULL;
	AUTO(plan) whole = NULL;

	cr_assert(image_create_from_file(SHAPES, &image) == 0 &&
		  plan_create(image, &options, &whole) == 0);
	cr_assert_gt(plan_traced_count(whole), 10);
	options.starts_empty = true;
	vec_for_each(expected, &whole->functions) {
		struct code_location at = { expected->module, expected->range.start };
		AUTO(plan) plan = NULL;
		uint32_t index;

		if (!planned_function_is_traced(expected))
			continue;
		cr_assert(plan_create(image, &options, &plan) == 0 &&
			  plan_add_function(plan, image, at, &index) == 0);
		cr_assert_eq(index, 0);
		cr_assert_eq(plan_traced_count(plan), 1);
		cr_assert_eq(plan->functions.items[0].site_count, expected->site_count);
		for (uint32_t i = 0; i < expected->site_count; i++)
			cr_assert_eq(
				plan->sites.items[plan->functions.items[0].first_site + i].address,
				whole->sites.items[expected->first_site + i].address);
	}
}
