#include "plan/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "plan/flow_graph.h"
#include "runtime/go.h"
#include "runtime/runtimes.h"

/* In functions. */
#define SMALL_LIBRARY 200
#define LARGE_LIBRARY 800

void selection_deinit(struct selection *selection)
{
	vec_free(&selection->functions.list);
	vec_free(&selection->excluded.list);
	vec_free(&selection->modules.list);
	vec_free(&selection->kept.list);
	vec_free(&selection->with_arguments.list);
	vec_for_each(glob, &selection->triggers.list)
		free((char *)*glob);
	vec_free(&selection->triggers.list);
	vec_free(&selection->trigger_times);
	vec_free(&selection->spans);
}

/* Exact text comes first, since C++ names hold brackets and stars. */
static bool text_matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

static bool symbol_matches(const char *glob, const struct symbol *symbol)
{
	char variant[FUNCTION_NAME_SIZE + SIGNATURE_SIZE];
	struct function_name name;

	if (text_matches(glob, symbol->name))
		return true;
	demangle(symbol->name, &name);
	if (strcmp(name.name, symbol->name) != 0) {
		snprintf(variant, sizeof(variant), "%s%s", name.name, name.signature);
		if (text_matches(glob, name.name) ||
		    (strchr(glob, '(') && text_matches(glob, variant)))
			return true;
		name.name[strcspn(name.name, "@")] = '\0';
		return strchr(symbol->name, '@') && text_matches(glob, name.name);
	}

	/* "parse" also means the compiler's "parse.isra.0" and the linker's "parse@@V2". */
	const char *suffix = strpbrk(symbol->name, ".@");

	if (!suffix || !(*suffix == '@' || strpbrk(suffix, "0123456789")))
		return false;
	snprintf(variant, sizeof(variant), "%.*s", (int)(suffix - symbol->name), symbol->name);
	return text_matches(glob, variant);
}

/* A list of patterns, and which of them have matched so far. */
struct matcher {
	const char *flag;
	const struct globs *globs;
	bool *used;
};

static const struct symbol *match_aliases(struct matcher *matcher, const struct symbol *first,
					  size_t aliases, bool has_name)
{
	const struct symbol *matched = NULL;

	for (size_t i = 0; i < matcher->globs->list.count; i++) {
		const char *glob = matcher->globs->list.items[i];

		/* "lib*" is about names, and does not mean every "libz.so.1+0x1230". */
		if (!has_name && !strchr(glob, '+') && strcmp(glob, "*") != 0)
			continue;
		for (const struct symbol *symbol = first; symbol < first + aliases; symbol++) {
			if (symbol_matches(glob, symbol)) {
				matcher->used[i] = true;
				matched = matched ?: symbol;
			}
		}
	}
	return matched;
}

struct matchers {
	struct matcher functions, excluded, kept, triggers, with_arguments;
	const uint64_t *trigger_times;
	bool leaves_out_runtimes, leaves_out_large_libraries, takes_only_named;
};

/* Such a library is most of the price of an attach, and its callers are measured anyway. */
static bool is_left_to_samples(const struct matchers *matchers, const struct module *module,
			       const char *symbol)
{
	bool is_large_library = module->file.is_go
					? go_is_in_standard_library(symbol)
					: module_is_system_library(module) &&
						  module->eh_frame.ranges.count > LARGE_LIBRARY;

	return matchers->takes_only_named ||
	       (matchers->leaves_out_runtimes && runtime_owns(module, symbol)) ||
	       (matchers->leaves_out_large_libraries && is_large_library);
}

/* The shortest time of the triggers that match, or 0. */
static uint64_t match_triggers(struct matchers *matchers, const struct symbol *first,
			       size_t aliases, bool has_name)
{
	uint64_t shortest = 0;

	for (size_t i = 0; i < matchers->triggers.globs->list.count; i++) {
		struct globs one = { .list = { &matchers->triggers.globs->list.items[i], 1, 1 } };

		if (match_aliases(
			    &(struct matcher){ .globs = &one, .used = &matchers->triggers.used[i] },
			    first, aliases, has_name))
			shortest = MIN(shortest ?: UINT64_MAX, matchers->trigger_times[i]);
	}
	return shortest;
}

static int offer(struct matchers *matchers, struct module *module, const struct symbol *first,
		 size_t aliases, bool has_name, struct selected_functions *selected)
{
	const struct symbol *named = match_aliases(&matchers->functions, first, aliases, has_name);
	bool is_excluded = match_aliases(&matchers->excluded, first, aliases, has_name);
	bool is_kept = match_aliases(&matchers->kept, first, aliases, has_name);
	bool keeps_arguments = match_aliases(&matchers->with_arguments, first, aliases, has_name);
	uint64_t trigger_ns = match_triggers(matchers, first, aliases, has_name);
	const struct symbol *symbol = named ?: first;

	if (!trigger_ns && !keeps_arguments &&
	    (is_excluded || (!named && matchers->functions.globs->list.count)))
		return 0;
	if (!named && !is_kept && !trigger_ns && !keeps_arguments &&
	    is_left_to_samples(matchers, module, has_name ? symbol->name : "")) {
		selected->left_out.only_sampled++;
		return 0;
	}
	return vec_push(&selected->list,
			(struct selected_function){ module,
						    has_name ? symbol : NULL,
						    { symbol->address, symbol->size },
						    named || is_kept || keeps_arguments,
						    is_kept || trigger_ns,
						    keeps_arguments,
						    trigger_ns });
}

static int select_named(struct matchers *matchers, struct module *module,
			struct selected_functions *selected)
{
	const struct symbol_table *table = &module->symbols;

	for (size_t i = 0, aliases; i < table->symbols.count; i += aliases) {
		aliases = symbol_table_aliases(table, &table->symbols.items[i]);
		if (!symbol_is_cold_part(&table->symbols.items[i]))
			TRY(offer(matchers, module, &table->symbols.items[i], aliases, true,
				  selected));
	}
	return 0;
}

static bool is_unnamed_function(const struct module *module, uint64_t address)
{
	return elf_file_is_code(&module->file, address) &&
	       !elf_file_is_stub(&module->file, address) &&
	       !symbol_table_find(&module->symbols, address) && !stack_is_in_use(module, address);
}

static size_t count_unnamed(const struct module *module)
{
	size_t count = 0;

	vec_for_each(unwind, &module->eh_frame.ranges)
		count += is_unnamed_function(module, unwind->range.start);
	return count;
}

static int select_unnamed(struct matchers *matchers, struct module *module,
			  struct selected_functions *selected)
{
	vec_for_each(unwind, &module->eh_frame.ranges) {
		char name[FUNCTION_NAME_SIZE], alias[FUNCTION_NAME_SIZE];
		struct symbol symbol = { .address = unwind->range.start,
					 .size = unwind->range.size,
					 .name = name },
			      both[] = { symbol, symbol };

		if (!is_unnamed_function(module, symbol.address) ||
		    (unwind != module->eh_frame.ranges.items &&
		     unwind[-1].range.start == symbol.address))
			continue;
		module_name_address(module, symbol.address, name, sizeof(name));
		/* The first screen calls it after the program, which can be a link to the file. */
		snprintf(alias, sizeof(alias), "%s%s", module->started_as,
			 name + strlen(module->name));
		both[1].name = alias;
		TRY(offer(matchers, module, both, *module->started_as ? 2 : 1, false, selected));
	}
	return 0;
}

/* A large library's nameless insides take long to attach and tell little, so they are opt-in. */
static bool wants_unnamed(const struct selection *selection, const struct image *image,
			  const struct module *module)
{
	return module == image->modules.items[0] || selection->modules.list.count ||
	       selection->functions.list.count || module->eh_frame.ranges.count <= SMALL_LIBRARY;
}

static bool is_selected(const struct selection *selection, const struct image *image,
			const struct module *module)
{
	vec_for_each(glob, &selection->modules.list)
		if (module_matches(module, *glob))
			return true;
	return !selection->modules.list.count &&
	       (module == image->modules.items[0] || !module_is_runtime(module));
}

static int check_module_glob(const char *glob, const struct image *image)
{
	char names[512] = "";
	size_t used = 0;

	vec_for_each(module, &image->modules) {
		if (module_matches(*module, glob))
			return 0;
		if (used < sizeof(names))
			used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s",
						 used ? ", " : "", (*module)->name);
	}
	return fail(ENOENT,
		    "-m '%s' matches no file; add --match-later if it is loaded later, or choose "
		    "among %s%s",
		    glob, names, used < sizeof(names) ? "" : "...");
}

static void offer_names(struct near_names *near, const struct module *module)
{
	vec_for_each(symbol, &module->symbols.symbols) {
		struct function_name name;

		demangle(symbol->name, &name);
		if (!symbol_is_cold_part(symbol))
			near_names_offer(near, name.name);
	}
}

static bool defines_match(const struct module *module, const char *glob)
{
	vec_for_each(symbol, &module->symbols.symbols)
		if (symbol_matches(glob, symbol))
			return true;
	return false;
}

static int fail_no_match(const struct selection *selection, const struct image *image,
			 const char *flag, const char *glob)
{
	char word[128] = "", suggestions[320];
	struct near_names near = { .word = word };
	size_t length = 0;

	for (const char *at = glob; *at && length + 1 < sizeof(word); at++)
		if (*at != '*' && *at != '?')
			word[length++] = *at;
	vec_for_each(module, &image->modules) {
		if (is_selected(selection, image, *module))
			offer_names(&near, *module);
		else if (defines_match(*module, glob))
			return fail(
				ENOENT,
				"%s '%s' matches only in %s, which is not being traced; add -m %s",
				flag, glob, (*module)->name, (*module)->name);
	}
	if (near_names_list(&near, suggestions, sizeof(suggestions)))
		return fail(ENOENT, "%s '%s' matches no function; did you mean %s?", flag, glob,
			    suggestions);
	return fail(ENOENT,
		    "%s '%s' matches no function; it may be inlined or stripped, and 'tracer list' "
		    "shows what there is; if it is loaded later, add --match-later",
		    flag, glob);
}

static int check_all_used(const struct selection *selection, const struct image *image,
			  const struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->globs->list.count; i++)
		if (!matcher->used[i])
			return fail_no_match(selection, image, matcher->flag,
					     matcher->globs->list.items[i]);
	return 0;
}

static int find_names(struct module *module, pid_t pid)
{
	TRY(module_find_stripped_names(module, pid));
	if (module->symbols.lacks_go_names)
		log_info("the Go functions of %s cannot be traced, as it is stripped and "
			 "their table was not found; build it with Go 1.18 or later, or "
			 "keep its symbols",
			 module->name);
	return 0;
}

/* `used` has room for a flag for every pattern. */
static struct matchers make_matchers(const struct selection *selection, bool *used)
{
	bool is_default = !selection->modules.list.count;
	struct matchers matchers = {
		.functions = { "-f", &selection->functions, NULL },
		.excluded = { "-x", &selection->excluded, NULL },
		.kept = { "--keep", &selection->kept, NULL },
		.triggers = { "--trigger", &selection->triggers, NULL },
		.with_arguments = { "--args", &selection->with_arguments, NULL },
		.trigger_times = selection->trigger_times.items,
		.takes_only_named = selection->takes_only_named,
		.leaves_out_runtimes = is_default && selection->leaves_out_runtimes,
		.leaves_out_large_libraries = is_default && selection->leaves_out_large_libraries,
	};
	struct matcher *all[] = { &matchers.functions, &matchers.excluded, &matchers.kept,
				  &matchers.triggers, &matchers.with_arguments };

	for (size_t i = 0; i < ARRAY_SIZE(all); used += all[i++]->globs->list.count)
		all[i]->used = used;
	return matchers;
}

int selection_apply(const struct selection *selection, const struct image *image,
		    const struct module_list *modules, bool must_match,
		    struct selected_functions *selected)
{
	size_t excluded = selection->excluded.list.count;
	AUTO_FREE bool *used = calloc(
		selection->functions.list.count + excluded + selection->kept.list.count +
			selection->triggers.list.count + selection->with_arguments.list.count + 1,
		sizeof(bool));

	if (!used)
		return fail_memory();

	struct matchers matchers = make_matchers(selection, used);

	for (size_t i = 0; must_match && i < selection->modules.list.count; i++)
		TRY(check_module_glob(selection->modules.list.items[i], image));
	vec_for_each(module, &modules->list) {
		if (!is_selected(selection, image, *module))
			continue;
		TRY(find_names(*module, image->pid));
		TRY(select_named(&matchers, *module, selected));
		if (wants_unnamed(selection, image, *module))
			TRY(select_unnamed(&matchers, *module, selected));
		else
			selected->left_out.nameless += count_unnamed(*module);
	}
	if (!must_match)
		return 0;
	TRY(check_all_used(selection, image, &matchers.with_arguments));
	TRY(check_all_used(selection, image, &matchers.functions));
	TRY(check_all_used(selection, image, &matchers.kept));
	TRY(check_all_used(selection, image, &matchers.triggers));
	/* Nothing is lost by an exclusion that does not apply, and lists of them get reused. */
	if (check_all_used(selection, image, &matchers.excluded) < 0)
		log_info("%s", error_message());
	if (selected->list.count || selection->spans.count || selection->counts_allocations)
		return 0;
	if (excluded)
		return fail(ENOENT, "-x excludes every function that was chosen; narrow it");
	return fail(ENOENT,
		    "%s has neither symbols nor an unwind table; install its debug symbols, or "
		    "choose a library with -m",
		    image->modules.items[0]->name);
}

static bool any_matches(const struct globs *globs, const struct symbol *symbol, size_t aliases)
{
	vec_for_each(glob, &globs->list)
		for (size_t i = 0; i < aliases; i++)
			if (symbol_matches(*glob, &symbol[i]))
				return true;
	return false;
}

static bool shows(const struct selection *selection, const struct module *module,
		  const struct symbol *symbol, size_t aliases)
{
	bool is_in_module = !selection->modules.list.count;

	vec_for_each(glob, &selection->modules.list)
		is_in_module |= module && module_matches(module, *glob);
	return is_in_module && !any_matches(&selection->excluded, symbol, aliases) &&
	       (!selection->functions.list.count ||
		any_matches(&selection->functions, symbol, aliases));
}

bool selection_shows(const struct selection *selection, const struct module *module,
		     const struct symbol *symbol)
{
	return shows(selection, module, symbol,
		     symbol ? symbol_table_aliases(&module->symbols, symbol) : 0);
}

bool selection_shows_name(const struct selection *selection, const struct module *module,
			  const char *name)
{
	return shows(selection, module, &(struct symbol){ .name = name }, 1);
}

int selection_check_shown(const struct selection *selection, const struct image *image)
{
	const char *any = "*";
	struct selection everywhere = *selection;
	struct module_list all = { .list = { .items = image->modules.items,
					     .count = image->modules.count } };
	AUTO_VEC struct selected_functions selected = { 0 };

	if (!selection->modules.list.count)
		everywhere.modules = (struct globs){ .list = { &any, 1, 1 } };
	if (selection->may_match_later ||
	    (!selection->functions.list.count && !selection->modules.list.count))
		return 0;
	return selection_apply(&everywhere, image, &all, true, &selected);
}
