#include "plan/spans.h"

#include "base/error.h"
#include "base/text.h"

/* PROBING_NEVER unless it is a nop, as a marker's instruction has to be. */
static enum probing probing_of_marker(struct module *module, uint64_t address)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(&module->file, address, &available);
	struct instruction instruction;

	if (!bytes)
		return PROBING_NEVER;
	module->file.cpu->decode(bytes, available, address, false, &instruction);
	return instruction.flags & IS_PADDING ? instruction.probing : PROBING_NEVER;
}

/* What the search has come across, for the message if it fails. */
struct search {
	bool found_both, found_begin, found_end;
	struct near_names near[2];
};

static int search_module(const struct span *span, struct module *module, struct search *search,
			 struct span_sites *sites)
{
	size_t before = sites->list.count, begins = 0;

	vec_for_each(marker, &module->markers.list) {
		bool is_begin = marker_matches(marker, span->begin);
		char name[128];

		snprintf(name, sizeof(name), "%s:%s", marker->provider, marker->name);
		near_names_offer(&search->near[0], name);
		near_names_offer(&search->near[1], name);

		enum probing probing = is_begin || marker_matches(marker, span->end)
					       ? probing_of_marker(module, marker->address)
					       : PROBING_NEVER;

		if (probing != PROBING_NEVER) {
			TRY(vec_push(&sites->list, (struct span_site){ module, span, *marker,
								       is_begin, probing }));
			begins += is_begin;
		}
	}

	size_t ends = sites->list.count - before - begins;

	search->found_begin |= begins > 0;
	search->found_end |= ends > 0;
	search->found_both |= begins && ends;
	if (!begins || !ends)
		sites->list.count = before;
	return 0;
}

static int fail_not_found(const struct span *span, const struct search *search)
{
	const struct near_names *near = &search->near[search->found_begin];
	char suggestions[320];

	if (search->found_begin && search->found_end)
		return fail(ENOENT,
			    "--span %s: its markers are in different files; choose two of one file",
			    span->name);
	if (near_names_list(near, suggestions, sizeof(suggestions)))
		return fail(ENOENT, "--span %s: there is no marker %s; did you mean %s?",
			    span->name, near->word, suggestions);
	return fail(ENOENT, "--span %s: there is no marker %s; 'readelf -n FILE' lists a file's",
		    span->name, near->word);
}

int spans_find(const struct selection *selection, const struct module_list *modules,
	       bool must_match, struct span_sites *sites)
{
	vec_for_each(span, &selection->spans) {
		struct search search = { .near = { { .word = span->begin },
						   { .word = span->end } } };

		vec_for_each(module, &modules->list)
			TRY(search_module(span, *module, &search, sites));
		if (must_match && !search.found_both)
			return fail_not_found(span, &search);
	}
	return 0;
}
