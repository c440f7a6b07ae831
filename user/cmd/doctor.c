#include "base/text.h"
#include "cmd/record_options.h"
#include "kernel/self_check.h"

static int set_backend(void *backend, const char *value)
{
	return parse_backend(value, backend);
}

static const struct option_spec options[] = {
	{ "backend", 0, "NAME", BACKEND_HELP, set_backend },
	{ 0 },
};

static int run(int count, char **arguments)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAILED] = "FAILED"
	};
	const struct backend *wanted = NULL;
	struct self_check self_check = { 0 };

	if (command_parse(&doctor_command, count, arguments, &wanted).count) {
		error_set("doctor takes no target; write 'tracer doctor'");
		return command_failed(STATUS_USAGE);
	}
	self_check_run(wanted, &self_check);
	for (const struct finding *finding = self_check.findings;
	     finding < self_check.findings + self_check.count; finding++) {
		printf("%-7s %-15s ", verdicts[finding->verdict], finding->subject);
		text_print(stdout, finding->text);
		putchar('\n');
	}
	puts(self_check.has_failed ? "\ntracer cannot record here, and the checks that need what "
				     "failed were not run. It can still read traces."
				   : "\ntracer can record here.");
	return command_status(0) ?: self_check.has_failed ? STATUS_FAILED : STATUS_OK;
}

const struct command doctor_command = {
	.name = "doctor",
	.usage = "tracer doctor [OPTIONS]",
	.summary = "Check that tracer can record here, and measure the cost of probes.",
	.examples = "sudo tracer doctor\n"
		    "sudo tracer doctor --backend tracefs",
	.groups = { { options, 0 } },
	.run = run,
};
