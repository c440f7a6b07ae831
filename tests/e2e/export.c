/* What a watch gives to Prometheus, to a browser and to an OpenTelemetry collector. */
#include "watch.h"

WATCH_SUITE(export);

#define TRACE_ID "0af7651916cd43dd8448eb211c80319c"
#define PARENT_ID "b7ad6b7169203331"
/* The header comes after the part of a request that is shown. */
#define REQUEST                                                                                    \
	text("GET /job?<b>private HTTP/1.1\r\nX: %0300d\r\nTraceParent: 00-" TRACE_ID              \
	     "-" PARENT_ID "-01\r\n\r\n",                                                          \
	     0)

static const char *fetch(const char *arguments)
{
	if (access("/usr/bin/curl", X_OK) < 0)
		cr_skip_test("this machine has no curl");
	return run("curl -sg --noproxy '*' %s", arguments).out;
}

static const char *status_of(const char *arguments)
{
	return fetch(text("-o /dev/null -w '%%{http_code}' %s", arguments));
}

static void await_answer_with(const char *arguments, const char *wanted)
{
	for (int tries = 0; tries < 600 && !strstr(fetch(arguments), wanted); tries++)
		clock_sleep(100 * MILLISECOND);
	assert_contains(fetch(arguments), wanted);
}

Test(export, pages_have_requests_only_when_told_and_then_as_text)
{
	struct process server = start_named_server();

	for (int exports = 0; exports < 2; exports++) {
		struct process watch =
			start_watch(text("--listen :9464 --dir %d %s", exports,
					 exports ? "--export-requests" : "--requests"));
		const char *id = string(provoke(&watch, &server, REQUEST, "t_job"), "id"),
			   *index = fetch("localhost:9464/"),
			   *page = fetch(text("localhost:9464/incidents/%s", id));

		assert_contains(index, text("incidents/%s", id));
		assert_contains(page, "t_sort");
		cr_assert_eq(strstr(index, "/job?&#60;b&#62;private") != NULL, exports);
		cr_assert(exports || (!strstr(index, "private") && !strstr(page, "b>private")));
		cr_assert_null(strstr(page, "<b>private"));
		assert_text(status_of("localhost:9464/incidents/../summary.trace"), "404");
		assert_text(status_of("-H 'Host: elsewhere.example' localhost:9464/"), "403");
		stop_watch(&watch);
	}
}

/* The test's network has nothing but loopback, so that is all that 0.0.0.0 means here. */
Test(export, beyond_loopback_only_the_metrics_need_no_token)
{
	struct process watch = start_watch("--listen 0.0.0.0:9464");

	assert_text(status_of("localhost:9464/metrics"), "200");
	assert_text(status_of("localhost:9464/"), "403");
	stop_watch(&watch);
	run_ok("printf 'a-long-token\\r\\n' >token");
	watch = start_watch("--listen 0.0.0.0:9464 --token-file token");
	assert_text(status_of("localhost:9464/metrics"), "200");
	assert_text(status_of("localhost:9464/"), "401");
	assert_text(status_of("-u any:a-long-tokeN localhost:9464/incidents/0"), "401");
	assert_text(status_of("-u any:a-long-token localhost:9464/"), "200");
	assert_text(status_of("-H 'Authorization: Bearer a-long-token' localhost:9464/"), "200");
	stop_watch(&watch);
}

static void check_dashboard(void)
{
	const json_t *panels = json_object_get(
		json_load_file(text("%s/watch/dashboard.json", getenv("PROGRAMS")), 0, NULL),
		"panels");

	cr_assert_gt(json_array_size(panels), 0);
	for (size_t i = 0; i < json_array_size(panels); i++) {
		const json_t *queries = json_object_get(json_array_get(panels, i), "targets");

		for (size_t j = 0; j < json_array_size(queries); j++)
			await_answer_with(
				text("--data-urlencode 'query=%s' localhost:9090/api/v1/query",
				     string(json_array_get(queries, j), "expr")),
				"\"value\"");
	}
}

Test(export, prometheus_scrapes_it_and_the_alert_fires)
{
	if (access("/usr/bin/prometheus", X_OK) < 0)
		cr_skip_test("this machine has no Prometheus");
	run_ok("echo \"{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: "
	       "[$PROGRAMS/watch/alerts.yml], "
	       "scrape_configs: [{job_name: tracer, static_configs: [{targets: "
	       "['127.0.0.1:9464']}]}]}\" >prometheus.yml");

	struct process watch = start_watch("--listen :9464"), server = start_named_server();

	start("prometheus --config.file prometheus.yml --storage.tsdb.path data "
	      "--web.listen-address 127.0.0.1:9090");
	provoke(&watch, &server, "compute job\n", "t_serve");
	fetch("-o metrics localhost:9464/metrics");
	assert_contains(read_file("metrics"),
			text("tracer_incidents_total{target=\"%s\",function=\"", server_name()));
	run_ok("promtool check metrics <metrics");
	await_answer_with("localhost:9090/api/v1/alerts", "\"alertname\":\"SlowWork\"");
	assert_contains(fetch("localhost:9090/api/v1/alerts"), "\"state\":\"firing\"");
	check_dashboard();
	stop_watch(&watch);
}

static struct process start_collector(const char *statuses)
{
	struct process collector = start("%s $PROGRAMS/collector.py %s",
					 conda_program("opentelemetry", "python3"), statuses);

	await_output(&collector, "ready");
	return collector;
}

static const json_t *span_in(const json_t *request, const char *function)
{
	const json_t *spans = json_object_get(request, "spans");

	for (size_t i = 0; i < json_array_size(spans); i++)
		if (strstr(json_string_value(
				   json_object_get(json_array_get(spans, i), "code.stacktrace"))
				   ?: "",
			   function))
			return json_array_get(spans, i);
	cr_assert_fail("no span has %s", function);
	return NULL;
}

Test(export, a_span_joins_the_requests_trace_and_is_sent_again_when_the_peer_asks)
{
	struct process collector = start_collector("503 200"), server = start_named_server();
	struct process watch = start_watch_with(
		"env OTEL_EXPORTER_OTLP_HEADERS='x-key = a%20b' "
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip OTEL_RESOURCE_ATTRIBUTES=team=db",
		text("--name %s --requests --otlp http://127.0.0.1:4318/", server_name()));
	json_t *line = provoke(&watch, &server, REQUEST, "t_job"),
	       *refused = await_line(collector.out_path, "\"503\"", ""),
	       *taken = await_line(collector.out_path, "\"200\"", "t_job");
	const json_t *span = span_in(taken, "t_job");

	cr_assert_geq(number(taken, "time") - number(refused, "time"), 2 * (long long)SECOND);
	assert_text(string(taken, "path"), "/v1/traces");
	assert_text(string(json_object_get(taken, "headers"), "x-key"), "a b");
	assert_text(string(span, "trace"), TRACE_ID);
	assert_text(string(span, "parent"), PARENT_ID);
	assert_text(string(span, "service.name"), server_name());
	assert_text(string(span, "team"), "db");
	assert_number(number(span, "process.pid"), server.pid);
	assert_number(number(span, "end") - number(span, "start"), number(line, "duration_ns"));
	assert_between(number(span, "start") / (long long)SECOND, time(NULL) - 300, time(NULL));
	cr_assert_null(strstr(read_file(collector.out_path), "private"));
	stop_watch(&watch);
}

Test(export, spans_that_the_peer_refuses_or_sits_on_are_counted_and_hold_nothing_up)
{
	static const char *const work[][3] = { { "job\n", "t_job", "\"400\"" },
					       { "populate\n", "t_populate", "\"reject\"" },
					       { "arguments private\n", "t_arguments",
						 "\"hang\"" } };
	struct process collector = start_collector("400 reject hang"),
		       server = start_named_server();
	struct process watch =
		start_watch_with("env OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:4318/in "
				 "OTEL_EXPORTER_OTLP_TIMEOUT=900000",
				 text("--name %s --export-requests --listen :9464", server_name()));

	for (size_t i = 0; i < ARRAY_SIZE(work); i++) {
		provoke(&watch, &server, work[i][0], work[i][1]);
		assert_text(string(await_line(collector.out_path, work[i][2], work[i][1]), "path"),
			    "/in");
	}
	assert_contains(read_file(collector.out_path), "arguments private");
	provoke(&watch, &server, "sync\n", "t_sync");
	assert_contains(fetch("localhost:9464/metrics"), "tracer_spans_sent_total 0\n");
	cr_assert_null(strstr(fetch("localhost:9464/metrics"), "{what=\"spans\"} 0\n"));
	stop_watch(&watch);
}
