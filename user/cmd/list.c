#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/target_options.h"
#include "process/process.h"

static void print_place(const struct planned_function *function, const struct planned_site *site)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(&function->module->file, site->address, &available);
	int32_t offset = site->probe.function_offset;

	printf("%c0x%x %s%s", offset < 0 ? '-' : '+', (unsigned)abs(offset),
	       function->module->file.cpu->mnemonic(bytes, available),
	       site->probe.kind == SITE_STEPPED ? " (stepped)" : "");
}

static void print_exit(const struct plan *plan, const struct planned_function *function,
		       const struct planned_site *site)
{
	struct function_name callee;

	if (site->probe.kind == SITE_RETURN_PROBE) {
		fputs("uretprobe", stdout);
		return;
	}
	print_place(function, site);
	if (site->probe.if_taken != ACTION_TAIL_CALL)
		return;
	if (site->probe.callee != NO_FUNCTION)
		planned_function_name(&plan->functions.items[site->probe.callee], &callee);
	fputs(" to ", stdout);
	text_print(stdout, site->probe.callee != NO_FUNCTION ? callee.name : "?");
}

static void print_sites(const struct plan *plan, const struct planned_function *function)
{
	const struct planned_site *sites = &plan->sites.items[function->first_site];
	size_t exits = 0;

	fputs("entry ", stdout);
	print_place(function, sites);
	for (const struct planned_site *site = sites; site < sites + function->site_count; site++) {
		if (site->probe.if_taken != ACTION_NONE ||
		    site->probe.if_not_taken != ACTION_NONE) {
			fputs(exits++ ? ", " : "\texit ", stdout);
			print_exit(plan, function, site);
		}
	}
	fputs(exits ? "" : "\tnever returns", stdout);
	fputs(function->is_brief ? "\tbrief" : "", stdout);
}

static void print_function(const struct plan *plan, const struct planned_function *function)
{
	struct function_name name;

	planned_function_name(function, &name);
	text_print(stdout, function->module->name);
	printf("\t0x%" PRIx64 "\t", function->range.start);
	text_print(stdout, name.name);
	text_print(stdout, strcmp(name.signature, "()") == 0 ? "" : name.signature);
	putchar('\t');
	if (function->skip)
		printf("skipped: %s", skip_reason(function->skip));
	else
		print_sites(plan, function);
	putchar('\n');
}

static int list(const struct target_settings *settings, const char *path)
{
	struct plan_options options = { .selection = &settings->selection,
					.exits = settings->exits };
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;
	size_t skipped = 0;

	if (path) {
		TRY(image_create_from_file(path, &image));
	} else {
		TRY(process_check(settings->pid));
		TRY(image_create_from_process(settings->pid, &image));
	}
	vec_for_each(mapping, &image->mappings.list)
		if (mapping->problem)
			log_info("leaving out a library: %s", mapping->problem);
	TRY(plan_create(image, &options, &plan));
	vec_for_each(function, &plan->functions) {
		if (function->is_selected) {
			print_function(plan, function);
			skipped += function->skip != SKIP_NONE;
		}
	}
	fflush(stdout);
	log_info("%zu function%s can be traced, %zu skipped", plan_traced_count(plan),
		 plural(plan_traced_count(plan)), skipped);
	return 0;
}

static int run(int count, char **arguments)
{
	struct target_settings settings = { 0 };
	struct operands operands = command_parse(&list_command, count, arguments, &settings);
	int status;

	if (operands.count + !!settings.pid + settings.more_pids.list.count == 1) {
		status = command_status(list(&settings, operands.items[0]));
	} else {
		error_set("list takes one target; use 'tracer list -p PID' or 'tracer list FILE'");
		status = command_failed(STATUS_USAGE);
	}
	vec_free(&settings.more_pids.list);
	selection_deinit(&settings.selection);
	return status;
}

const struct command list_command = {
	.name = "list",
	.usage = "tracer list [OPTIONS] -p PID\n"
		 "tracer list [OPTIONS] FILE",
	.summary = "Show functions, where they would be probed, and why any is skipped.",
	.examples = "sudo tracer list -p 4242 -f '*Command'\n"
		    "tracer list ./server",
	.groups = { { target_options, 0 } },
	.run = run,
};
