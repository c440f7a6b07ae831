#include "binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

/* Both lists are searched for each address. A linker makes a handful. */
#define MAX_SEGMENTS 256
#define MAX_STUB_SECTIONS 16
#define LARGEST_HOLES (64U << 20)

static int fail_malformed(const char *path, const char *what)
{
	return fail(EBADMSG, "%s is a damaged ELF file (%s); reinstall or rebuild it", path, what);
}

/*
 * The file's size for bounding allocations. A sparse file can claim any size without using the
 * disk, so its holes count only up to LARGEST_HOLES.
 */
static uint64_t stored_size(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	uint64_t stored = LARGEST_HOLES;

	for (off_t start, end = 0; end < size; stored += (uint64_t)(end - start)) {
		start = lseek(fd, end, SEEK_DATA);
		if (start < 0 && errno == ENXIO)
			break;
		end = lseek(fd, start, SEEK_HOLE);
		if (end <= start)
			return (uint64_t)size;
	}
	return MIN(stored, (uint64_t)MAX(size, 0));
}

bool elf_sections_fit(Elf *elf, uint64_t size)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		if (header.sh_size > size)
			return false;
		size -= header.sh_size;
	}
	return true;
}

/* libelf allocates for every header at once, and these forms lift the limit of 65,535. */
static bool has_extended_counts(int fd)
{
	Elf64_Ehdr header;
	Elf32_Ehdr narrow;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	memcpy(&narrow, &header, sizeof(narrow));
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return narrow.e_phnum == PN_XNUM || (narrow.e_shoff && !narrow.e_shnum);
	return header.e_phnum == PN_XNUM || (header.e_shoff && !header.e_shnum);
}

int elf_open(int fd, const char *path, Elf **elf)
{
	*elf = NULL;
	if (has_extended_counts(fd))
		return fail_malformed(path, "too many headers");
	elf_version(EV_CURRENT);
	/* Read, not mapped: the file's owner could truncate it under us. */
	*elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!*elf || elf_kind(*elf) != ELF_K_ELF)
		return fail(ENOEXEC, "%s is not an ELF file; name a native program or library",
			    path);
	if (!elf_sections_fit(*elf, stored_size(fd)))
		return fail_malformed(path, "its sections claim more than it holds");
	return 0;
}

static int read_header(struct elf_file *file, const char *path)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header))
		return fail_malformed(path, elf_errmsg(-1));
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return fail(ENOTSUP, "%s is a 32-bit program; only 64-bit builds can be traced",
			    path);
	if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
		return fail(ENOEXEC, "%s is not linked; name a program or a shared library", path);
	file->cpu = cpu_for_machine(header.e_machine);
	if (!file->cpu)
		return fail(ENOTSUP,
			    "%s is for another CPU; only x86-64 and arm64 code can be read", path);
	file->is_fixed_address = header.e_type == ET_EXEC;
	file->entry = header.e_entry;
	return 0;
}

static int read_segments(struct elf_file *file, const char *path)
{
	struct stat status;
	uint64_t room = 2 * stored_size(file->fd); /* neighbours may share a page */
	size_t count;

	if (fstat(file->fd, &status) < 0 || elf_getphdrnum(file->elf, &count) < 0)
		return fail_malformed(path, "no program headers");
	for (size_t i = 0; i < count; i++) {
		uint64_t file_size = (uint64_t)status.st_size;
		GElf_Phdr header;

		if (!gelf_getphdr(file->elf, (int)i, &header))
			return fail_malformed(path, elf_errmsg(-1));
		file->has_interpreter |= header.p_type == PT_INTERP;
		if (header.p_type != PT_LOAD || header.p_filesz == 0)
			continue;
		if (header.p_offset > file_size || header.p_filesz > file_size - header.p_offset)
			return fail_malformed(path, "a segment lies beyond its end");
		if (header.p_filesz > room || file->segments.count == MAX_SEGMENTS)
			return fail_malformed(path, "its segments claim more than it holds");
		room -= header.p_filesz;
		TRY(vec_push(&file->segments,
			     (struct segment){ .address = header.p_vaddr,
					       .file_offset = header.p_offset,
					       .size = header.p_filesz,
					       .is_code = header.p_flags & PF_X,
					       .is_writable = header.p_flags & PF_W }));
	}
	return 0;
}

const char *elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (!gelf_getshdr(section, header) || elf_getshdrstrndx(elf, &names) < 0)
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

static void read_soname(struct elf_file *file, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_SONAME)
			file->soname = elf_strptr(file->elf, header->sh_link, entry.d_un.d_val);
}

static int read_sections(struct elf_file *file)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header = { 0 };
		const char *name = elf_section_name(file->elf, section, &header);

		file->is_go |=
			strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".gopclntab") == 0;
		if (header.sh_type == SHT_DYNAMIC)
			read_soname(file, section, &header);
		if ((text_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0) &&
		    file->stub_sections.count < MAX_STUB_SECTIONS)
			TRY(vec_push(&file->stub_sections,
				     (struct address_range){ header.sh_addr, header.sh_size }));
	}
	return 0;
}

static void read_build_id(struct elf_file *file)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	for (ssize_t i = 0; i < size && 2 * i + 2 < BUILD_ID_TEXT_SIZE; i++)
		snprintf(&file->build_id[2 * i], 3, "%02x", ((const uint8_t *)id)[i]);
}

int elf_file_init(struct elf_file *file, int fd, const char *path)
{
	*file = (struct elf_file){ .fd = fd, .reading = PTHREAD_MUTEX_INITIALIZER };
	TRY(elf_open(fd, path, &file->elf));
	TRY(read_header(file, path));
	TRY(read_segments(file, path));
	read_build_id(file);
	return read_sections(file);
}

void elf_file_deinit(struct elf_file *file)
{
	vec_free(&file->segments);
	vec_free(&file->stub_sections);
	elf_end(file->elf);
	cleanup_fd(&file->fd);
}

const struct segment *elf_file_segment(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (address - segment->address < segment->size)
			return segment;
	return NULL;
}

static const uint8_t *read_segment(struct elf_file *file, struct segment *segment)
{
	pthread_mutex_lock(&file->reading);

	Elf_Data *data = segment->bytes
				 ? NULL
				 : elf_getdata_rawchunk(file->elf, (int64_t)segment->file_offset,
							segment->size, ELF_T_BYTE);
	const uint8_t *bytes = data ? data->d_buf : segment->bytes;

	__atomic_store_n(&segment->bytes, bytes, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&file->reading);
	return bytes;
}

const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t address, size_t *available)
{
	struct segment *segment = (struct segment *)elf_file_segment(file, address);

	*available = 0;
	if (!segment)
		return NULL;

	const uint8_t *bytes =
		__atomic_load_n(&segment->bytes, __ATOMIC_ACQUIRE) ?: read_segment(file, segment);

	if (!bytes)
		return NULL;
	*available = segment->size - (address - segment->address);
	return bytes + (address - segment->address);
}

uint64_t elf_file_number(struct elf_file *file, uint64_t address, size_t size)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(file, address, &available);
	struct cursor cursor = cursor_over(bytes, available);

	return cursor_unsigned(&cursor, size);
}

bool elf_file_is_code(const struct elf_file *file, uint64_t address)
{
	const struct segment *segment = elf_file_segment(file, address);

	return segment && segment->is_code;
}

bool elf_file_is_stub(const struct elf_file *file, uint64_t address)
{
	vec_for_each(range, &file->stub_sections)
		if (range_contains(*range, address))
			return true;
	return false;
}

uint64_t elf_file_offset(const struct elf_file *file, uint64_t address)
{
	const struct segment *segment = elf_file_segment(file, address);

	return address - segment->address + segment->file_offset;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (strcmp(elf_section_name(elf, section, header), name) == 0)
			return section;
	return NULL;
}
