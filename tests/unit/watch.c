#include <criterion/criterion.h>
#include <string.h>

#include "base/descriptors.h"
#include "explain/request_text.h"
#include "export/metrics.h"
#include "process/selectors.h"
#include "random.h"
#include "watch/baseline.h"
#include "watch/summary.h"

#define MINUTE (60 * SECOND)

Test(watch, regular_work_becomes_usual_and_a_rare_spike_never_does)
{
	CLEANUP(baseline_deinit) struct baseline baseline = { 0 };
	enum {
		CRON,
		SPIKE,
		BREAKDOWN
	};
	uint64_t age = 0;

	for (; age < 30 * MINUTE; age += SECOND) {
		cr_assert_eq(baseline_usual(&baseline, CRON, age),
			     age < 30 * SECOND ? 0 : 20 * MILLISECOND);
		cr_assert_eq(baseline_usual(&baseline, SPIKE, age), 0);
		baseline_add(&baseline, CRON, age, age % (7 * MINUTE) ? 20 * MILLISECOND : SECOND);
		if (age % MINUTE == 0)
			baseline_add(&baseline, SPIKE, age, 200 * MILLISECOND);
	}
	for (; age < 35 * MINUTE; age += SECOND) {
		cr_assert_eq(baseline_usual(&baseline, BREAKDOWN, age), 0);
		baseline_add(&baseline, BREAKDOWN, age, 200 * MILLISECOND);
	}
	cr_assert_eq(baseline_usual(&baseline, CRON, age + MINUTE), 0);
}

static struct incident *add_work(struct incidents *incidents, const char *function, uint64_t start,
				 uint64_t duration)
{
	struct method_text frame = { .module = "app", .name = function };
	struct slow_work work = {
		.occurrence = { .pid = 1, .tid = 1, .start = start, .duration = duration },
		.cause = CAUSE_RUNNING,
		.stack = { &frame, 1, 1 },
		.request = function
	};
	struct incident *incident;

	cr_assert_eq(incidents_add(incidents, &work, &incident), 0);
	return incident;
}

Test(watch, a_summary_accounts_for_every_occurrence_through_restarts)
{
	CLEANUP(summary_deinit) struct summary summary = { .start = SECOND };
	uint64_t seed = 1, counted = 0;

	for (uint64_t i = 1; i <= 3000; i++) {
		CLEANUP(incidents_deinit) struct incidents found = { 0 };
		struct summary_entry *entry;
		char function[32];

		snprintf(function, sizeof(function), "f%d",
			 (int)random_below(&seed, 2) * (int)random_below(&seed, 300));
		cr_assert_eq(summary_add(&summary,
					 add_work(&found, function, i * SECOND,
						  1 + random_below(&seed, SECOND)),
					 &entry),
			     1);
		if (i % 500)
			continue;

		CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
		AUTO_FCLOSE FILE *file = NULL;

		cr_assert(memory_file_open(&file) == 0 &&
			  summary_write(&summary, &catalog, file) == 0);
		summary_deinit(&summary);
		rewind(file);
		cr_assert_eq(summary_read(&summary, file, "summary"), 0, "%s", error_message());
		cr_assert_eq(summary.start, SECOND);
	}
	vec_for_each(entry, &summary.entries) {
		const struct incident *incident = &entry->incident;

		counted += incident->count;
		cr_assert_str_eq(
			occurrence_text(incident, incident->occurrences.items, FACT_REQUEST),
			incident_function(incident)->text.name);
	}
	cr_assert_gt(summary.left_out, 0);
	cr_assert_eq(counted + summary.left_out, 3000);
}

Test(watch, labels_are_capped_and_escaped)
{
	CLEANUP(metrics_deinit) struct metrics metrics = { 0 };
	AUTO_FREE char *page = NULL;
	uint64_t counted = 0;
	size_t size;

	for (int i = 0; i < 5000; i++) {
		CLEANUP(incidents_deinit) struct incidents found = { 0 };
		char name[32];

		snprintf(name, sizeof(name), "\"%d\n", i);

		const struct incident *incident = add_work(&found, name, 0, SECOND);

		cr_assert_eq(
			metrics_add(&metrics,
				    &(struct notice){ incident, incident->occurrences.items, name },
				    false),
			0);
	}
	vec_for_each(series, &metrics.series)
		counted += series->count;
	cr_assert_eq(counted, 5000);
	cr_assert_eq(metrics.series.count, 201);

	FILE *out = open_memstream(&page, &size);

	metrics_write(&metrics, out);
	fclose(out);
	cr_assert(strstr(page, "function=\"\\\"7\\\\x0a\""), "%.300s", page);
}

#define ID "4f1c9a7be2d04c5d8e6f7a8b9c0d1e2f3a4b5c6d7e8f9a0b1c2d3e4f5a6b7c8d"
#define UID "0a1b2c3d-1111-2222-3333-444455556666"

Test(watch, cgroups_are_known_by_each_runtimes_names)
{
	static const struct {
		bool matches;
		enum selector_kind kind;
		const char *value, *path;
	} cases[] = {
		{ true, SELECT_CGROUP, "a/b/", "/a/b/c" },
		{ false, SELECT_CGROUP, "/a/b", "/a/bc" },
		{ true, SELECT_CGROUP, "/", "/a" },
		{ true, SELECT_UNIT, "nginx", "/system.slice/nginx.service" },
		{ false, SELECT_UNIT, "nginx", "/system.slice/tracer-watch@nginx.service" },
		{ true, SELECT_UNIT, "postgresql*", "/system.slice/postgresql@15-main.service" },
		{ true, SELECT_UNIT, "a\\x2db.slice", "/a\\x2db.slice/c.scope" },
		{ true, SELECT_CONTAINER, "4F1C9A7BE2D0", "/system.slice/docker-" ID ".scope" },
		{ true, SELECT_CONTAINER, "containerd://" ID, "/../../docker/" ID },
		{ false, SELECT_CONTAINER, "4f1c", "/machine.slice/libpod-conmon-" ID ".scope" },
		{ false, SELECT_CONTAINER, "9a7b", "/docker/" ID },
		{ true, SELECT_POD, UID, "/kubepods/burstable/pod" UID "/" ID },
		{ true, SELECT_POD, UID,
		  "/kubepods.slice/kubepods-pod0a1b2c3d_1111_2222_3333_444455556666.slice" },
		{ false, SELECT_POD, UID, "/kubepods/burstable" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(selectors_deinit) struct selectors selectors = { 0 };

		cr_assert_eq(selectors_add(&selectors, cases[i].kind, cases[i].value), 0);
		cr_assert_eq(selector_matches_cgroup(selectors.list.items, cases[i].path),
			     cases[i].matches, "%s in %s", cases[i].value, cases[i].path);
	}
}

#define PARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

Test(watch, a_traceparent_is_found_whole_or_not_at_all)
{
	static const char http[] = "GET /traceparent HTTP/1.1\r\ntraceparent:" PARENT,
			  sql[] = "Q\0\0\0xSELECT 1 /*traceparent='" PARENT "'*/";
	char found[TRACE_PARENT_SIZE];

	cr_assert(find_trace_parent(http, strlen(http), found) && strcmp(found, PARENT) == 0);
	cr_assert(find_trace_parent(sql, sizeof(sql), found) && strcmp(found, PARENT) == 0);
	cr_assert_not(find_trace_parent(http, strlen(http) - 1, found));
}
