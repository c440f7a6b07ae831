#include "binary/markers.h"

#include <string.h>

#include "base/cursor.h"
#include "base/error.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3

static const char *read_string(struct cursor *cursor)
{
	const uint8_t *start = cursor->at, *end = memchr(start, '\0', cursor_left(cursor));

	cursor->overrun |= !end;
	cursor->at = end ? end + 1 : cursor->end;
	return (const char *)start;
}

static bool read_marker(const struct elf_file *file, struct cursor note, struct marker *marker)
{
	GElf_Shdr base;

	marker->address = cursor_unsigned(&note, 8);

	/* Prelinking moves the code and not the notes. */
	uint64_t noted_base = cursor_unsigned(&note, 8);
	uint64_t moved =
		elf_find_section(file->elf, ".stapsdt.base", &base) ? base.sh_addr - noted_base : 0;

	marker->address += moved;
	marker->semaphore = cursor_unsigned(&note, 8);
	marker->semaphore += marker->semaphore ? moved : 0;
	marker->provider = read_string(&note);
	marker->name = read_string(&note);
	return !note.overrun && elf_file_is_code(file, marker->address) &&
	       (!marker->semaphore ||
		(marker->semaphore % 2 == 0 && elf_file_segment(file, marker->semaphore)));
}

int markers_find(const struct elf_file *file, struct markers *markers)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_find_section(file->elf, ".note.stapsdt", &header), NULL);
	size_t owner, description;
	GElf_Nhdr note;

	for (size_t at = 0;
	     data && data->d_buf && (at = gelf_getnote(data, at, &note, &owner, &description));) {
		const char *bytes = data->d_buf;
		struct marker marker;

		if (note.n_type == NOTE_TYPE && note.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0 &&
		    read_marker(file, cursor_over(bytes + description, note.n_descsz), &marker))
			TRY(vec_push(&markers->list, marker));
	}
	return 0;
}

bool marker_matches(const struct marker *marker, const char *text)
{
	const char *colon = strchr(text, ':'), *name = marker->name;

	if (colon && (strlen(marker->provider) != (size_t)(colon - text) ||
		      strncmp(marker->provider, text, (size_t)(colon - text)) != 0))
		return false;
	for (text = colon ? colon + 1 : text; *text; text++, name++) {
		if (*text == '-' && strncmp(name, "__", 2) == 0)
			name++;
		else if (*text != *name)
			return false;
	}
	return !*name;
}
